// Delimited io.prometheus.client.MetricFamily messages. Field numbers are those of metrics.proto.

#include <algorithm>
#include <cmath>
#include <protozero/basic_pbf_writer.hpp>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "exposition/encoders.h"
#include "store/axis.h"

namespace stallmeter::internal {
namespace {

using Message = protozero::basic_pbf_writer<std::string>;

namespace family_field {
enum { kName = 1, kHelp = 2, kType = 3, kMetric = 4 };
}
namespace histogram_field {
enum { kCount = 1, kSum = 2, kBucket = 3, kSchema = 5, kZeroThreshold = 6, kZeroCount = 7 };
enum { kNegativeSpan = 9, kPositiveSpan = 12 };  // Each is followed by its deltas.
}  // namespace histogram_field

// By MetricType, whose numbers are the format's own.
constexpr int kValueField[] = {3, 2, 4, 5, 7};

class ProtobufEncoder {
 public:
  void Write(const FamilySnapshot& family, Output& out) {
    bytes_.clear();
    Message message(bytes_);
    message.add_string(family_field::kName, family.name.data(), family.name.size());
    message.add_string(family_field::kHelp, family.help.data(), family.help.size());
    message.add_enum(family_field::kType, static_cast<int>(family.type));
    for (const Sample& sample : family.samples) {
      Message metric(message, family_field::kMetric);
      bytes_ += sample.labels->wire();
      Message value(metric, kValueField[static_cast<int>(family.type)]);
      if (sample.distribution == nullptr) {
        value.add_double(1, sample.value);
      } else {
        WriteDistribution(sample, value);
      }
    }
    char* const length = out.Reserve(protozero::max_varint_length);
    out.Commit(length + protozero::add_varint_to_buffer(length, bytes_.size()));
    out.Write(bytes_);
  }

 private:
  // A summary has its count, sum and parts in the same fields as a histogram.
  void WriteDistribution(const Sample& sample, Message& message) {
    const Distribution& distribution = *sample.distribution;
    message.add_uint64(histogram_field::kCount, distribution.count());
    message.add_double(histogram_field::kSum, sample.value);
    for (const auto& [quantile, value] : distribution.quantiles) {
      Message part(message, histogram_field::kBucket);
      part.add_double(1, quantile);
      part.add_double(2, value);
    }
    if (distribution.buckets == nullptr) return;
    const std::vector<double>& bounds = distribution.buckets->bounds;
    for (std::size_t i = 0; i <= bounds.size(); ++i) {
      Message bucket(message, histogram_field::kBucket);
      bucket.add_uint64(1, distribution.cumulative[i]);
      bucket.add_double(2, i < bounds.size() ? bounds[i] : HUGE_VAL);
      if (!distribution.exemplars.empty() && distribution.exemplars[i]) {
        WriteExemplar(*distribution.exemplars[i], Message(bucket, 3));
      }
    }
    if (distribution.native) WriteNative(*distribution.native, message);
  }

  void WriteExemplar(const StoredExemplar& exemplar, Message message) {
    bytes_ += EncodeLabels(LabelsOf(exemplar));
    message.add_double(2, exemplar.value);
    Message timestamp(message, 3);
    timestamp.add_int64(1, exemplar.unix_nanos / std::nano::den);
    timestamp.add_int32(2, static_cast<std::int32_t>(exemplar.unix_nanos % std::nano::den));
  }

  void WriteNative(const std::vector<NativeBucket>& buckets, Message& message) {
    const auto zero = std::partition_point(buckets.begin(), buckets.end(),
                                           [](auto& b) { return b.ordinal < kZeroOrdinal; });
    const bool has_zero = zero != buckets.end() && zero->ordinal == kZeroOrdinal;
    message.add_sint32(histogram_field::kSchema, kNativeSchema);
    // Above 0, which is how Prometheus 2 tells an empty native histogram from a classic one.
    message.add_double(histogram_field::kZeroThreshold, kZeroThreshold);
    message.add_uint64(histogram_field::kZeroCount, has_zero ? zero->count : 0);
    WriteSide(std::make_reverse_iterator(zero), buckets.rend(), histogram_field::kNegativeSpan,
              message);
    WriteSide(has_zero ? zero + 1 : zero, buckets.end(), histogram_field::kPositiveSpan, message);
  }

  // The buckets run away from zero.
  template <typename Iterator>
  void WriteSide(Iterator bucket, Iterator end, int span_field, Message& message) {
    const auto index = [](Iterator b) { return NativeIndex(std::abs(b->ordinal - kZeroOrdinal)); };
    deltas_.clear();
    std::uint64_t previous = 0;
    for (int next = 0; bucket != end;) {
      const int first = index(bucket);
      Message span(message, span_field);
      span.add_sint32(1, first - next);
      for (next = first; bucket != end && index(bucket) == next; ++bucket, ++next) {
        deltas_.push_back(
            static_cast<std::int64_t>(bucket->count - std::exchange(previous, bucket->count)));
      }
      span.add_uint32(2, next - first);
    }
    message.add_packed_sint64(span_field + 1, deltas_.begin(), deltas_.end());
  }

  std::string bytes_;
  std::vector<std::int64_t> deltas_;
};

}  // namespace

void EncodeProtobuf(const Snapshot& snapshot, Output& out) {
  ProtobufEncoder encoder;
  for (const FamilySnapshot& family : snapshot.families()) encoder.Write(family, out);
}

}  // namespace stallmeter::internal
