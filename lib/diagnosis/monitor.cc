#include "diagnosis/monitor.h"

#include <algorithm>

#include "subjects/snapshot.h"

namespace stallmeter {
namespace internal {
namespace {

using namespace std::chrono_literals;

// Keeps the Monitor to a quarter of a percent of a core, until that would leave it too far behind.
constexpr int kRestPerWork = 400;
constexpr Nanos kLongestRest = 10s;
constexpr Nanos kWatchInterval = 500ms;

Nanos Rest(Nanos cost) { return std::min(kRestPerWork * cost, kLongestRest); }

}  // namespace

void Monitor::AddGaugesTo(Snapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  if (!Stands(snapshot.time(), judge_cost_)) Take(snapshot);
  for (const FamilySnapshot& family : gauges_->families()) snapshot.Insert(family, gauges_);
}

std::shared_ptr<const Diagnosis> Monitor::Recent() {
  {
    const std::lock_guard lock(mutex_);
    if (Stands(registry_.clock().Now(), collect_cost_ + judge_cost_)) return diagnosis_;
  }
  return Fresh();
}

std::shared_ptr<const Diagnosis> Monitor::Fresh() {
  const Nanos start = ThreadCpuTime();
  const Snapshot snapshot = TakeSnapshot(registry_);
  const Nanos cost = ThreadCpuTime() - start;
  const std::lock_guard lock(mutex_);
  // One that met many new series is no guide to the next.
  collect_cost_ = std::min(cost, 4 * collect_cost_ + 1ms);
  Take(snapshot);
  return diagnosis_;
}

Nanos Monitor::recent_for() const {
  const std::lock_guard lock(mutex_);
  return Rest(collect_cost_ + judge_cost_);
}

bool Monitor::Stands(Nanos now, Nanos cost) const {
  return diagnosis_ != nullptr && !registry_.clock().injected() && now - *taken_at_ < Rest(cost);
}

void Monitor::Take(const Snapshot& snapshot) {
  // Another thread may have come first with a later one.
  if (diagnosis_ != nullptr && snapshot.time() < *taken_at_) return;
  const Nanos start = ThreadCpuTime();
  const std::shared_ptr<const Config> config = registry_.config().Get();
  taken_at_ = snapshot.time();
  if (std::exchange(store_number_, snapshot.store_number()) != snapshot.store_number()) judge_ = {};
  auto diagnosis = std::make_shared<Diagnosis>(judge_.Take(snapshot, *config));
  gauges_ = std::make_shared<DiagnosisGauges>(*diagnosis, config->labels, gauges_.get());
  diagnosis_ = std::move(diagnosis);
  judge_cost_ = ThreadCpuTime() - start;
}

std::unique_ptr<PeriodicThread> KeepWatch(RegistryState& registry) {
  if (registry.clock().injected()) return nullptr;
  return std::make_unique<PeriodicThread>("stallmeter-diag", 0s, [&registry] {
    Monitor& monitor = registry.Attachment<Monitor>();
    monitor.Recent();
    return std::max(monitor.recent_for(), kWatchInterval);
  });
}

}  // namespace internal

Diagnosis Diagnose(const Registry& registry) {
  return *registry.state().Attachment<internal::Monitor>().Fresh();
}

}  // namespace stallmeter
