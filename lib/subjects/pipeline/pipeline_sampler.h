#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <random>

#include "base/threads.h"
#include "record/registry_state.h"

namespace stallmeter::internal {

// Runs each pipeline's sampling at random intervals, so that it cannot lock step with a periodic
// workload. One thread keeps the time and runs no callback. One more does the sampling, and gains a
// colleague whenever slow callbacks hold all of them up.
class PipelineSampler {
 public:
  // Takes one sample. False once it is to be forgotten.
  using Job = std::function<bool()>;

  explicit PipelineSampler(RegistryState& registry);

  void Add(Job job);

 private:
  class Jobs;

  Nanos Tick();
  Nanos NextDelay();

  RegistryState& registry_;
  // Shared with the workers, since a callback on one of them may destroy this.
  const std::shared_ptr<Jobs> jobs_;
  // For the ticker's thread alone.
  std::minstd_rand random_{std::random_device()()};
  std::list<PeriodicThread> workers_;
  PeriodicThread ticker_{"stallmeter-tick", NextDelay(), [this] { return Tick(); }};
};

}  // namespace stallmeter::internal
