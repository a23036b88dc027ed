#include "record/gauge_share.h"

#include "record/registry_state.h"

namespace stallmeter::internal {

GaugeShare::GaugeShare(Series& series) : series_(series) {
  const SetupLock lock;
  if (series.refused()) {
    cells_ = Writer::Nowhere();
    return;
  }
  hook_.emplace(series.slot().on_rebind(), [this](Rebind why) { OnRebind(why); });
  Bind(0);
}

GaugeShare::~GaugeShare() {
  const SetupLock lock;
  hook_.reset();
  Release();
}

void GaugeShare::Add(double amount) noexcept {
  Word& value = Value();
  std::uint64_t seen = Load(value);
  while (!value.compare_exchange_weak(
      seen, std::bit_cast<std::uint64_t>(std::bit_cast<double>(seen) + amount),
      std::memory_order_relaxed)) {
  }
}

void GaugeShare::SetShown(bool shown) {
  const SetupLock lock;
  shown_ = shown;
  if (Word* const cells = cells_) cells[kGaugeShown] = shown ? 1 : 0;
}

Word* GaugeShare::Bind(std::uint64_t bits) noexcept try {
  const SetupLock lock;
  if (cells_ != nullptr) return cells_;
  key_ = {series_.Bind(), CellKind::kGauge};
  Word* const cells = series_.TakeCells(key_);
  cells[kGaugeValue] = bits;
  cells[kGaugeShown] = shown_ ? 1 : 0;
  return cells_ = cells;
} catch (const std::bad_alloc&) {
  return Writer::Nowhere();
}

void GaugeShare::Release() {
  Word* const cells = cells_.exchange(nullptr);
  if (cells == nullptr || cells == Writer::Nowhere()) return;
  cells[kGaugeShown] = 0;
  cells[kGaugeValue] = 0;
  if (Writer* const writer = series_.slot().writer()) writer->ReturnCells(key_, cells);
}

void GaugeShare::OnRebind(Rebind why) {
  if (why == Rebind::kForked) cells_ = nullptr;
  if (cells_ == nullptr) return;
  const std::uint64_t bits = Load(Value());
  if (why == Rebind::kMoved) {
    cells_.exchange(nullptr)[kGaugeShown] = 0;
  } else {
    Release();
  }
  Bind(bits);
}

}  // namespace stallmeter::internal
