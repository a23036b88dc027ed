#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>

#include "record/gauge_share.h"
#include "subjects/thread_work.h"

namespace stallmeter::internal {

// A loop: a thread that has begun an iterator's epoch. When the thread ends, the next new loop
// takes over this object and its number, so there are only as many as have lived at once. Safe on
// any thread.
class LoopThread {
 public:
  // Makes this thread a loop, if it is none. It may throw std::bad_alloc.
  static LoopThread& Become();

  // In this process. The main thread's is 1.
  int number() const { return number_; }
  SubjectId subject() const { return subject_; }
  // The kernel's id of the thread, or 0 once it has ended.
  pid_t id() const { return id_; }

  // An iterator is known here by the cell that counts its open calls, which is never unmapped. Only
  // the loop's own thread may Join.
  void Join(const GaugeShare& open_calls) noexcept;
  void Leave(const GaugeShare& open_calls) noexcept;
  // Whether the loop is waiting in an iterator's call.
  bool IsFetching() const noexcept {
    for (std::size_t i = 0; i < places_used_; ++i) {
      const Word* const open_calls = iterators_[i].load(std::memory_order_relaxed);
      if (open_calls != nullptr && Load(*open_calls) != 0) return true;
    }
    return false;
  }

  // A loop that sleeps through its steps uses no CPU to speak of, yet it is not idle.
  void NoteEpochEnd() noexcept { epoch_ended_.store(true, std::memory_order_relaxed); }
  bool TakeEpochEnd() noexcept { return epoch_ended_.exchange(false); }

 private:
  class Pool;
  // Older ones are hardly in use, and a device timer looks at each.
  static constexpr std::size_t kMostIterators = 8;

  explicit LoopThread(int number);

  const int number_;
  const SubjectId subject_;
  std::atomic<pid_t> id_ = 0;
  std::atomic<bool> epoch_ended_ = false;
  // The thread's own.
  std::size_t places_used_ = 0;
  std::size_t next_to_replace_ = 0;

  std::array<std::atomic<const Word*>, kMostIterators> iterators_ = {};
};

}  // namespace stallmeter::internal
