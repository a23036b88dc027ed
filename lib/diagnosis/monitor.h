#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "base/threads.h"
#include "collect/snapshot.h"
#include "diagnosis/gauges.h"
#include "diagnosis/judge.h"
#include "record/registry_state.h"
#include "stallmeter/diagnosis.h"

namespace stallmeter::internal {

// Keeps a registry's window, from whatever Snapshots are taken. Safe on any thread.
class Monitor {
 public:
  explicit Monitor(RegistryState& registry) : registry_(registry) {}

  // Adds the findings to a scrape. The last findings stand if they are so new that judging again
  // would cost more than the Monitor's share of a core.
  void AddGaugesTo(Snapshot& snapshot);
  // Findings that stand, or else fresh ones.
  std::shared_ptr<const Diagnosis> Recent();
  // Always from a new Snapshot.
  std::shared_ptr<const Diagnosis> Fresh();

  // How long the findings of Recent() stand.
  Nanos recent_for() const;

 private:
  bool Stands(Nanos now, Nanos cost) const;
  void Take(const Snapshot& snapshot);

  RegistryState& registry_;
  mutable std::mutex mutex_;  // Guards the rest.
  Judge judge_;
  int store_number_ = 0;
  std::optional<Nanos> taken_at_;
  std::shared_ptr<const Diagnosis> diagnosis_;
  std::shared_ptr<const DiagnosisGauges> gauges_;
  // CPU time, at the last.
  Nanos collect_cost_{0};
  Nanos judge_cost_{0};
};

// A thread that feeds the registry's Monitor between scrapes. None on a ManualClock.
std::unique_ptr<PeriodicThread> KeepWatch(RegistryState& registry);

}  // namespace stallmeter::internal
