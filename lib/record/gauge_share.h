#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

#include "record/slot_owner.h"
#include "store/cells.h"

namespace stallmeter::internal {

class Series;

// One owner's share of a gauge series, which a scrape merges with the others. It starts at 0 and
// lasts until it is destroyed or its process dies. In a forked child it is absent until next set.
class GaugeShare {
 public:
  explicit GaugeShare(Series& series);
  ~GaugeShare();
  GaugeShare(const GaugeShare&) = delete;
  GaugeShare& operator=(const GaugeShare&) = delete;

  void Set(double value) noexcept { Store(std::bit_cast<std::uint64_t>(value)); }
  void Add(double amount) noexcept;
  double value() const noexcept { return cell() == nullptr ? 0 : LoadReal(*cell()); }
  // Where its value is now, or null. Once it has moved or gone, that reads 0 or as a namesake's.
  const Word* cell() const noexcept {
    const Word* const cells = cells_.load(std::memory_order_acquire);
    return cells == nullptr || cells == Writer::Nowhere() ? nullptr : &cells[kGaugeValue];
  }

  // For Kind::kAge, which reads as 0 while it is clear.
  void SetSince(Nanos time) noexcept { Store(time.count() + 1); }
  void Clear() noexcept { Store(0); }

  // A hidden share keeps its value, and is left out of scrapes.
  void SetShown(bool shown);
  bool shown() const { return shown_.load(std::memory_order_relaxed); }

 private:
  Word& Value() noexcept {
    Word* const cells = cells_.load(std::memory_order_acquire);
    return (cells != nullptr ? cells : Bind(0))[kGaugeValue];
  }
  void Store(std::uint64_t bits) noexcept { Value().store(bits, std::memory_order_relaxed); }
  Word* Bind(std::uint64_t bits) noexcept;
  void Release();
  void OnRebind(Rebind why);

  std::atomic<Word*> cells_ = nullptr;
  std::atomic<bool> shown_ = true;
  Series& series_;
  CellsKey key_;  // Guarded by the SetupLock.
  std::optional<Hooks<Rebind>::Hook> hook_;
};

}  // namespace stallmeter::internal
