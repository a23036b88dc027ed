// Delimited io.prometheus.client.MetricFamily messages. Field numbers are those of metrics.proto.

#include <algorithm>
#include <cmath>
#include <protozero/varint.hpp>

#include "exposition/encoders.h"
#include "store/axis.h"

namespace stallmeter::internal {
namespace {

namespace family_field {
enum { kName = 1, kHelp = 2, kType = 3, kMetric = 4 };
}
namespace histogram_field {
enum { kCount = 1, kSum = 2, kBucket = 3, kSchema = 5, kZeroThreshold = 6, kZeroCount = 7 };
enum { kNegativeSpan = 9, kPositiveSpan = 12 };  // Each is followed by its deltas.
}  // namespace histogram_field

// By MetricType, whose numbers are the format's own.
constexpr int kValueField[] = {3, 2, 4, 5, 7};

// Writes fields numbered under 16 where there is known to be room. protozero's own writer, which
// appends to a string and then closes a gap in it for each nested message, takes twice as long.
struct Cursor {
  enum WireType { kVarint = 0, kDouble = 1, kDelimited = 2 };

  void Raw(std::string_view bytes) { next = Output::Copy(next, bytes); }
  void Varint(std::uint64_t value) { next += protozero::add_varint_to_buffer(next, value); }
  void Tag(int field, WireType type) { *next++ = static_cast<char>(field << 3 | type); }

  void Unsigned(int field, std::uint64_t value) {
    Tag(field, kVarint);
    Varint(value);
  }
  void Signed(int field, std::int64_t value) { Unsigned(field, protozero::encode_zigzag64(value)); }
  void Double(int field, double value) {
    Tag(field, kDouble);
    Raw({reinterpret_cast<const char*>(&value), sizeof value});
  }

  // The length is taken to fit a byte, and the body is moved along if it does not.
  template <typename WriteBody>
  void Nested(int field, const WriteBody& write_body) {
    Tag(field, kDelimited);
    char* const body = ++next;
    write_body();
    const std::size_t size = next - body;
    if (const int more = protozero::length_of_varint(size) - 1; more > 0) {
      std::memmove(body + more, body, size);
      next += more;
    }
    protozero::add_varint_to_buffer(body - 1, size);
  }

  char* next;
};

// Generous, so that nothing below needs to check for room.
std::size_t MostBytes(const Sample& sample) {
  const std::size_t plain = 128 + sample.labels->wire().size();
  const Distribution* const parts = sample.distribution;
  if (parts == nullptr) return plain;
  return plain + 512 * parts->exemplars.size() +
         32 * (parts->cumulative.size() + parts->quantiles.size() +
               (parts->native ? parts->native->size() : 0));
}

void WriteExemplar(const StoredExemplar& exemplar, Cursor& out) {
  out.Raw(EncodeLabels(LabelsOf(exemplar)));
  out.Double(2, exemplar.value);
  out.Nested(3, [&] {
    out.Unsigned(1, exemplar.unix_nanos / std::nano::den);
    out.Unsigned(2, exemplar.unix_nanos % std::nano::den);
  });
}

// The buckets run away from zero.
template <typename Iterator>
[[gnu::flatten]] Cursor WriteSide(Iterator begin, Iterator end, int span_field, Cursor out) {
  if (begin == end) return out;
  const auto index = [](Iterator b) { return NativeIndex(std::abs(b->ordinal - kZeroOrdinal)); };
  int next = 0;
  for (Iterator bucket = begin; bucket != end;) {
    out.Nested(span_field, [&] {
      const int first = index(bucket);
      out.Signed(1, first - next);
      for (next = first; bucket != end && index(bucket) == next; ++bucket) ++next;
      out.Unsigned(2, next - first);
    });
  }
  out.Nested(span_field + 1, [&] {
    std::uint64_t previous = 0;
    for (Iterator bucket = begin; bucket != end; ++bucket) {
      const std::uint64_t delta = bucket->count - std::exchange(previous, bucket->count);
      out.Varint(protozero::encode_zigzag64(static_cast<std::int64_t>(delta)));
    }
  });
  return out;
}

void WriteNative(const std::vector<NativeBucket>& buckets, Cursor& out) {
  const auto zero = std::partition_point(buckets.begin(), buckets.end(),
                                         [](auto& b) { return b.ordinal < kZeroOrdinal; });
  const bool has_zero = zero != buckets.end() && zero->ordinal == kZeroOrdinal;
  out.Signed(histogram_field::kSchema, kNativeSchema);
  // Above 0, which is how Prometheus 2 tells an empty native histogram from a classic one.
  out.Double(histogram_field::kZeroThreshold, kZeroThreshold);
  out.Unsigned(histogram_field::kZeroCount, has_zero ? zero->count : 0);
  out = WriteSide(std::make_reverse_iterator(zero), buckets.rend(), histogram_field::kNegativeSpan,
                  out);
  out = WriteSide(has_zero ? zero + 1 : zero, buckets.end(), histogram_field::kPositiveSpan, out);
}

// A summary has its count, sum and parts in the same fields as a histogram.
void WriteDistribution(const Sample& sample, Cursor& out) {
  const Distribution& distribution = *sample.distribution;
  out.Unsigned(histogram_field::kCount, distribution.count());
  out.Double(histogram_field::kSum, sample.value);
  for (const CollectedSeries::Quantile& part : distribution.quantiles) {
    out.Nested(histogram_field::kBucket, [&] {
      out.Double(1, part.quantile);
      out.Double(2, part.value);
    });
  }
  if (distribution.buckets == nullptr) return;
  const std::span bounds = distribution.buckets->bounds;
  const std::span cumulative = distribution.cumulative;
  const std::span exemplars = distribution.exemplars;
  for (std::size_t i = 0; i < cumulative.size(); ++i) {
    out.Nested(histogram_field::kBucket, [&] {
      out.Unsigned(1, cumulative[i]);
      out.Double(2, i < bounds.size() ? bounds[i] : HUGE_VAL);
      if (!exemplars.empty() && exemplars[i])
        out.Nested(3, [&] { WriteExemplar(*exemplars[i], out); });
    });
  }
  if (distribution.native) WriteNative(*distribution.native, out);
}

// Flattened, so that the cursor stays in a register.
[[gnu::flatten]] char* WriteMetric(const Sample& sample, MetricType type, Cursor out) {
  out.Nested(family_field::kMetric, [&] {
    out.Raw(sample.labels->wire());
    out.Nested(kValueField[static_cast<int>(type)], [&] {
      if (sample.distribution == nullptr) return out.Double(1, sample.value);
      WriteDistribution(sample, out);
    });
  });
  return out.next;
}

}  // namespace

// A family's length comes before it, so each is held whole.
void EncodeProtobuf(const Snapshot& snapshot, Output& out) {
  std::string message;
  Output body([&](std::string_view piece) { message += piece; });
  for (const FamilySnapshot& family : snapshot.families()) {
    message.clear();
    Cursor head = {body.Reserve(32 + family.name.size() + family.help.size())};
    head.Nested(family_field::kName, [&] { head.Raw(family.name); });
    head.Nested(family_field::kHelp, [&] { head.Raw(family.help); });
    head.Unsigned(family_field::kType, static_cast<int>(family.type));
    body.Commit(head.next);
    for (const Sample& sample : family.samples) {
      body.Commit(WriteMetric(sample, family.type, {body.Reserve(MostBytes(sample))}));
    }
    body.Flush();

    Cursor length = {out.Reserve(protozero::max_varint_length)};
    length.Varint(message.size());
    out.Commit(length.next);
    out.Write(message);
  }
}

}  // namespace stallmeter::internal
