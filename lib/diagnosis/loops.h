#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "diagnosis/device_use.h"
#include "diagnosis/rank_evidence.h"

namespace stallmeter::internal {

using IteratorHistory = Windowed<IteratorEvidence>;
struct Loop;

struct LoopIterator {
  std::string_view name;
  const IteratorHistory& evidence;
  const Loop* loop;
  double wait;  // Its share of the window.
};

// The iterators that one thread fetches from. Where processes or threads share their names, it
// stands for all of those.
struct Loop {
  LoopIds threads;  // In order. Empty if none was seen alive.
  DeviceWorkOf device;
  double wait = 0;  // On all of its iterators.
  const LoopIterator* longest_wait = nullptr;
  const LoopIterator* most_called = nullptr;
  double quiet_at_least = kForever;
  double quiet_at_most = kForever;
  bool in_call = false;
  bool in_epoch = false;
  // For how long its threads have done nothing, and their processes and children too. Nothing if
  // the host does not say.
  std::optional<double> idle_seconds;
  std::optional<double> all_idle_seconds;
};

// A rank's iterators, by loop. It points into the evidence.
struct Loops {
  explicit Loops(const RankEvidence& evidence);
  Loops(const Loops&) = delete;
  Loops& operator=(const Loops&) = delete;

  // Whether the rank is known to have done anything in the last `seconds`, if only to pause.
  bool WorkedWithin(double seconds) const;

  const RankEvidence& rank;
  const Devices devices{rank.training};
  std::vector<LoopIterator> iterators;  // By name.
  std::deque<Loop> loops;
  bool interactive = false;
  std::optional<bool> epochs_remain;  // If the job has said.
};

}  // namespace stallmeter::internal
