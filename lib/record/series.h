#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "record/gauge_share.h"
#include "record/slot_owner.h"
#include "stallmeter/metrics.h"
#include "store/axis.h"
#include "store/cells.h"
#include "store/lanes.h"

namespace stallmeter::internal {

class Family;

// One set of label values in a family, and the way from a recording thread to its cells.
// It is never freed, so that handles can be plain pointers.
class Series {
 public:
  // With no `values`, the family's overflow series.
  Series(Family& family, const LabelValues* values);
  // A series that records nothing, and whose status is `reason`.
  static Series& Refused(const Status& reason);

  bool refused() const { return family_ == nullptr; }
  Status status() const;
  std::uint32_t id() const { return id_; }
  Counter AsCounter() { return {this, id_}; }

  const Axis& axis() const { return *axis_; }
  void Observe(const Lane& lane, double value) noexcept {
    Observe(lane, axis_->Cell(value), value);
  }
  void Observe(const Lane& lane, std::uint32_t cell, double value) noexcept {
    if (Word* block = FindBlock(lane, id_, cell / kBlockCells)) [[likely]] {
      AddToBlock(block, cell, value);
    } else {
      ObserveUnbound(cell, value);
    }
  }
  // Offers an exemplar for a value that was just observed.
  void Exemplify(double value, const Exemplar& exemplar, Nanos now) noexcept;

  void IncrementUnbound(std::uint64_t whole, double real) noexcept;
  void IncrementReal(double amount) noexcept;

  // The share behind a custom gauge.
  GaugeShare& gauge() {
    GaugeShare* const share = gauge_.load(std::memory_order_acquire);
    return share != nullptr ? *share : MakeGauge();
  }

  bool Has(LabelValues values) const noexcept;
  Family& family() const { return *family_; }

  // The rest need the SetupLock, and a series that is not refused.
  SlotOwner& slot() const;
  // Its number in this process's slot.
  std::uint32_t Bind();
  Word* TakeCells(const CellsKey& key) const;
  void SetWithdrawn(bool withdrawn);
  void OnRebind(Rebind why);

 private:
  struct ExemplarSlot {
    std::atomic<Nanos> due = Nanos::min();
    Word* cells = nullptr;
    std::uint32_t epoch = 0;
  };

  explicit Series(const std::string& refusal);
  void ObserveUnbound(std::uint32_t cell, double value) noexcept;
  GaugeShare& MakeGauge();
  std::vector<std::string_view> Values() const;

  const Axis* axis_;
  std::uint32_t id_ = 0;  // Its index in every lane. 0 is never bound.
  bool overflow_ = false;
  bool withdrawn_ = false;
  // Each label value after its two-byte length. Of a refused series, the reason.
  std::string packed_;
  Family* family_ = nullptr;
  std::atomic<GaugeShare*> gauge_ = nullptr;
  std::atomic<ExemplarSlot*> exemplars_ = nullptr;  // By classic bucket.
  std::uint32_t number_ = Writer::kNoRoom;
  std::uint32_t epoch_ = 0;  // The SlotOwner's, when `number_` was given.
};

}  // namespace stallmeter::internal
