#include "record/series.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "record/registry_state.h"

namespace stallmeter::internal {
namespace {

using ValueSize = std::uint16_t;
constexpr Nanos kExemplarInterval = std::chrono::seconds(1);

// Under the SetupLock.
std::uint32_t NextId(MetricType type) {
  static std::uint32_t counters = 0;
  static std::uint32_t histograms = 0;
  return type == MetricType::kCounter     ? ++counters
         : type == MetricType::kHistogram ? ++histograms
                                          : 0;
}

std::string_view TakeValue(const char*& packed) {
  ValueSize size = 0;
  std::memcpy(&size, packed, sizeof size);
  packed += sizeof size + size;
  return {packed - size, size};
}

}  // namespace

Series::Series(Family& family, const LabelValues* values)
    : axis_(family.axis()),
      id_(NextId(family.type())),
      overflow_(values == nullptr),
      family_(&family) {
  if (overflow_) return;
  for (const std::string_view value : *values) {
    const auto size = static_cast<ValueSize>(value.size());
    packed_.append(reinterpret_cast<const char*>(&size), sizeof size).append(value);
  }
}

Series::Series(const std::string& refusal) : axis_(&Axis::Of({})), packed_(refusal) {}

Series& Series::Refused(const Status& reason) {
  constexpr std::size_t kMostReasons = 1000;
  const SetupLock lock;
  static auto* const by_reason = new std::map<std::string, Series*>;
  const bool keep = by_reason->size() < kMostReasons || by_reason->contains(reason.message());
  const std::string text =
      keep ? reason.message() : "refused, after too many others to keep the reason";
  Series*& series = (*by_reason)[text];
  if (series == nullptr) series = new Series(text);
  return *series;
}

Status Series::status() const { return refused() ? Status::Error(packed_) : Status(); }

bool Series::Has(LabelValues values) const noexcept {
  const char* packed = packed_.data();
  return std::all_of(values.begin(), values.end(),
                     [&](std::string_view value) { return TakeValue(packed) == value; });
}

std::vector<std::string_view> Series::Values() const {
  std::vector<std::string_view> values;
  for (const char* packed = packed_.data(); packed != packed_.data() + packed_.size();) {
    values.push_back(TakeValue(packed));
  }
  return values;
}

SlotOwner& Series::slot() const { return family_->registry().slot(); }

std::uint32_t Series::Bind() {
  Writer* const writer = slot().writer();
  if (writer == nullptr) return Writer::kNoRoom;
  if (epoch_ != slot().epoch()) {
    const std::string labels =
        overflow_ ? family_->EncodeOverflowLabels() : family_->EncodeLabels(Values());
    number_ = writer->AddSeries(family_->Bind(), labels);
    epoch_ = slot().epoch();
    writer->SetWithdrawn(number_, withdrawn_);
  }
  return number_;
}

Word* Series::TakeCells(const CellsKey& key) const {
  Writer* const writer = slot().writer();
  return writer != nullptr ? writer->TakeCells(key) : Writer::Nowhere();
}

void Series::SetWithdrawn(bool withdrawn) {
  withdrawn_ = withdrawn;
  if (epoch_ != slot().epoch()) return;
  if (Writer* const writer = slot().writer()) writer->SetWithdrawn(number_, withdrawn);
}

void Series::OnRebind(Rebind why) {
  if (epoch_ + 1 != slot().epoch()) return;  // It was inherited, and has not been used here.
  if (why == Rebind::kRelabeled) slot().writer()->SetWithdrawn(number_, true);
  if (family_->type() == MetricType::kCounter) UnbindCounter(id_);
  if (family_->type() == MetricType::kHistogram) UnbindHistogram(id_);
  Bind();
}

void Series::IncrementReal(double amount) noexcept {
  if (!(amount >= 0) || std::isinf(amount)) [[unlikely]] {
    if (!refused())
      family_->Drop(DropReason::kInvalidValue, "an increment is negative or not finite");
  } else if (Word* const cells = current_lane->FindCounter(id_)) {
    AddRealToOwnWord(cells[kCounterReal], amount);
  } else {
    IncrementUnbound(0, amount);
  }
}

void Series::IncrementUnbound(std::uint64_t whole, double real) noexcept try {
  if (refused()) return;
  LaneAccess lane;
  std::atomic<Word*>& cells = lane.Counter(id_);
  if (cells == nullptr) cells = TakeCells({Bind(), CellKind::kCounter, lane.number()});
  AddToOwnWord(cells.load()[kCounterWhole], whole);
  AddRealToOwnWord(cells.load()[kCounterReal], real);
} catch (const std::bad_alloc&) {  // Counting the loss would need memory too.
}

void Series::ObserveUnbound(std::uint32_t cell, double value) noexcept try {
  if (refused()) return;
  if (cell == Axis::kNotFinite) {
    return family_->Drop(DropReason::kInvalidValue, "an observation is not finite");
  }
  LaneAccess lane;
  const std::uint32_t number = cell / kBlockCells;
  std::atomic<Word*>& block = lane.Block(id_, number);
  if (block == nullptr) block = TakeCells({Bind(), CellKind::kBlock, lane.number(), number});
  AddToBlock(block, cell, value);
} catch (const std::bad_alloc&) {
}

void Series::Exemplify(double value, const Exemplar& exemplar, Nanos now) noexcept try {
  if (refused() || !std::isfinite(value)) return;
  if (exemplar.trace_id.empty() && exemplar.request_id.empty()) return;
  const std::vector<double>& bounds = axis_->bounds();
  const std::uint32_t bucket =
      std::lower_bound(bounds.begin(), bounds.end(), value) - bounds.begin();
  const ExemplarSlot* const slots = exemplars_.load(std::memory_order_acquire);
  if (slots != nullptr && now < slots[bucket].due.load(std::memory_order_relaxed)) return;

  const SetupLock lock;
  if (exemplars_ == nullptr) exemplars_ = new ExemplarSlot[bounds.size() + 1];
  ExemplarSlot& latest = exemplars_.load()[bucket];
  latest.due = now + kExemplarInterval;
  if (latest.epoch != slot().epoch()) {
    latest.cells = TakeCells({Bind(), CellKind::kExemplar, kSharedLane, bucket});
    latest.epoch = slot().epoch();
  }
  WriteExemplar(latest.cells, value, exemplar);
} catch (const std::bad_alloc&) {
}

GaugeShare& Series::MakeGauge() {
  const SetupLock lock;
  if (gauge_ == nullptr) gauge_ = new GaugeShare(*this);
  return *gauge_;
}

}  // namespace stallmeter::internal
