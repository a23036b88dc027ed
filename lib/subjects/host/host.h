#pragma once

#include <atomic>
#include <memory>

#include "record/series_set.h"
#include "subjects/host/loop_thread.h"
#include "subjects/host/metrics.h"

namespace stallmeter::internal {

// What a process says of itself and of its loops: whether they run, and whether more epochs are to
// come. An attachment of the registry. Safe on any thread.
class Host {
 public:
  explicit Host(RegistryState& registry) : registry_(registry) {}

  // Looks at the loop from now on, on a thread that starts with the first. Not on a ManualClock,
  // whose time has nothing to do with any thread's.
  void Watch(LoopThread& loop);

  void BeginTraining();
  void EndTraining();
  // Whatever training has ended, this is another.
  void OnEpochBegun() noexcept;
  void MarkInteractive() { interactive_.Set(1); }

 private:
  class Watcher;

  RegistryState& registry_;
  SeriesSet series_{registry_, {}};
  LazyGauge interactive_{series_, host_metrics::kInteractive};
  std::atomic<bool> training_ended_ = false;
  // Guarded by the SetupLock.
  GaugeShare* training_ = nullptr;
  int trainings_ = 0;
  std::shared_ptr<Watcher> watcher_;
};

}  // namespace stallmeter::internal
