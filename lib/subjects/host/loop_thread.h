#pragma once

#include <absl/container/inlined_vector.h>
#include <sys/types.h>

#include <atomic>

#include "record/gauge_share.h"
#include "record/guarded.h"
#include "subjects/subject_id.h"

namespace stallmeter::internal {

// A loop: a thread that has begun an iterator's epoch. When the thread ends, the next new loop
// takes over this object and its number, so there are only as many as have lived at once. Safe on
// any thread.
class LoopThread {
 public:
  // Null if this thread is no loop.
  static LoopThread* Current() noexcept { return current_; }
  // Makes it one. It may throw std::bad_alloc.
  static LoopThread& Become();

  // In this process. The main thread's is 1.
  int number() const { return number_; }
  SubjectId subject() const { return subject_; }
  // The kernel's id of the thread, or 0 once it has ended.
  pid_t id() const { return id_; }

  // An iterator is known here by its count of open calls. It must leave before that goes.
  void Join(const GaugeShare& open_calls) noexcept;
  void Leave(const GaugeShare& open_calls) noexcept;
  // Whether the loop is waiting in an iterator's call.
  bool IsFetching() noexcept;

  // A loop that sleeps through its steps uses no CPU to speak of, yet it is not idle.
  void NoteEpochEnd() noexcept { epoch_ended_.store(true, std::memory_order_relaxed); }
  bool TakeEpochEnd() noexcept { return epoch_ended_.exchange(false); }

 private:
  class Pool;
  // Older ones are hardly in use, and a device timer looks at each.
  static constexpr std::size_t kMostIterators = 8;
  using Iterators = absl::InlinedVector<const GaugeShare*, kMostIterators>;

  explicit LoopThread(int number);

  static inline constinit thread_local LoopThread* current_ = nullptr;

  const int number_;
  const SubjectId subject_;
  std::atomic<pid_t> id_ = 0;
  std::atomic<bool> epoch_ended_ = false;
  Guarded<Iterators> iterators_;  // The latest to join comes last.
};

}  // namespace stallmeter::internal
