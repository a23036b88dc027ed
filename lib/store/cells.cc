#include "store/cells.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

using IdWords = std::array<std::uint64_t, ExemplarCells::kIdWords>;

struct Id {
  std::uint8_t size;
  char bytes[sizeof(IdWords) - 1];
};

void WriteId(Word* words, std::string_view text) {
  Id id = {};
  id.size = text.copy(id.bytes, sizeof id.bytes);
  for (const std::uint64_t word : std::bit_cast<IdWords>(id)) *words++ = word;
}

std::string ReadId(const Word* words) {
  IdWords copy;
  for (std::uint64_t& word : copy) word = *words++;
  const auto untrusted = std::bit_cast<Id>(copy);
  return ToUtf8({untrusted.bytes, std::min<std::size_t>(untrusted.size, sizeof untrusted.bytes)});
}

}  // namespace

// The order of the reads undoes that of TakeOverGauge's writes, which may run meanwhile.
double AbandonedByAll(const Word* gauge) {
  const auto read = [&](int word) { return std::bit_cast<double>(gauge[word].load()); };
  const double earlier = read(kGaugeAbandoned);
  const double last = gauge[kGaugeShown] != 0 ? read(kGaugeValue) : 0;
  return std::max(earlier + last, read(kGaugeNextAbandoned));
}

void TakeOverGauge(Word* gauge) {
  const auto abandoned = std::bit_cast<std::uint64_t>(AbandonedByAll(gauge));
  gauge[kGaugeNextAbandoned] = abandoned;
  gauge[kGaugeShown] = 0;
  gauge[kGaugeAbandoned] = abandoned;
}

void WriteExemplar(Word* cells, double value, const Exemplar& exemplar) {
  auto& stored = *reinterpret_cast<ExemplarCells*>(cells);
  stored.sequence |= 1;  // Already odd if the last owner died here.
  stored.value = std::bit_cast<std::uint64_t>(value);
  stored.unix_nanos =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  WriteId(stored.trace_id, exemplar.trace_id);
  WriteId(stored.request_id, exemplar.request_id);
  ++stored.sequence;
}

std::optional<StoredExemplar> ReadExemplar(const Word* cells) {
  const auto& stored = *reinterpret_cast<const ExemplarCells*>(cells);
  const std::uint64_t sequence = stored.sequence;
  StoredExemplar copy = {std::bit_cast<double>(stored.value.load()),
                         static_cast<std::int64_t>(stored.unix_nanos), ReadId(stored.trace_id),
                         ReadId(stored.request_id)};
  if (sequence == 0 || sequence % 2 != 0 || sequence != stored.sequence) return std::nullopt;
  return copy;
}

}  // namespace stallmeter::internal
