#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "base/threads.h"
#include "record/guarded.h"

namespace stallmeter::internal {

// The one thread of a process that watches device work. It sleeps while there is none.
class Poller {
 public:
  class Task {
   public:
    virtual ~Task() = default;
    // True once the task is over.
    virtual bool Poll() noexcept = 0;
    // True if another thread has seen to it.
    virtual bool ended() const noexcept { return false; }
  };

  // These may throw std::bad_alloc.
  static Poller& Get();
  // Of the tasks with one non-null `queue`, only the oldest is polled.
  void Add(std::shared_ptr<Task> task, const void* queue = nullptr);

  // Polls come more often between these, for somebody who is waiting.
  void BeginHurry();
  void EndHurry() { --hurries_; }

  // Waits for a poll of all that has been added, so that work which has ended is counted.
  static void CatchUp();

  // Polls for the last time in exit(), ahead of the handlers that were registered before this call.
  // A backend calls it once its driver is up, so that the driver is not polled while it shuts down.
  static void StopAtExit();

 private:
  struct Added {
    std::shared_ptr<Task> task;
    const void* queue;
  };

  struct Inbox {
    std::vector<Added> added;
    std::size_t prune_at = 0;
    bool asleep = false;
  };

  using Deadline = std::chrono::steady_clock::time_point;

  // Null until this process has one.
  static Poller* Running();
  Poller();
  std::chrono::nanoseconds Step();
  void PollAll();
  void AwaitNextStep(Deadline deadline);
  void AwaitStepEdge(std::uint64_t edge, Deadline deadline) const;
  void Stop();

  Guarded<Inbox> inbox_;

  // The thread's own.
  std::vector<std::shared_ptr<Task>> unordered_;
  absl::flat_hash_map<const void*, std::deque<std::shared_ptr<Task>>> ordered_;
  int idle_steps_ = 0;

  std::atomic<int> hurries_ = 0;
  std::atomic<bool> stopped_ = false;
  std::atomic<std::uint64_t> step_edges_ = 0;  // Beginnings and ends, so odd during a step.
  PeriodicThread thread_;
};

}  // namespace stallmeter::internal
