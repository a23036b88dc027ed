#include "subjects/host/loop_thread.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

namespace stallmeter::internal {

// Guarded by the SetupLock.
class LoopThread::Pool {
 public:
  static LoopThread& Take() {
    static auto* const pool = new Pool;
    std::vector<LoopThread*>& all = pool->all_;
    for (std::size_t i = gettid() == getpid() ? 0 : 1;; ++i) {
      while (all.size() <= i) all.push_back(new LoopThread(static_cast<int>(all.size()) + 1));
      if (all[i]->id() == 0) return *all[i];
    }
  }

 private:
  std::vector<LoopThread*> all_;
  // None of the parent's loops runs in a forked child.
  ForkHook fork_hook_{[this] {
    for (const LoopThread* loop : std::exchange(all_, {})) KeepForever(loop);
    current_ = nullptr;
  }};
};

LoopThread::LoopThread(int number)
    : number_(number), subject_(IdOfSubject(LoopSubject(number), SIZE_MAX)) {}

LoopThread& LoopThread::Become() {
  if (current_ != nullptr) return *current_;
  struct AtThreadEnd {
    ~AtThreadEnd() {
      if (LoopThread* const loop = std::exchange(current_, nullptr)) loop->id_ = 0;
    }
  };
  static thread_local const AtThreadEnd at_thread_end;
  const SetupLock lock;
  current_ = &Pool::Take();
  current_->id_ = gettid();
  return *current_;
}

void LoopThread::Join(const GaugeShare& open_calls) noexcept {
  const auto iterators = iterators_.Lock();
  if (iterators->size() == kMostIterators) iterators->erase(iterators->begin());
  iterators->push_back(&open_calls);
}

void LoopThread::Leave(const GaugeShare& open_calls) noexcept {
  const auto iterators = iterators_.Lock();
  const auto found = std::ranges::find(*iterators, &open_calls);
  if (found != iterators->end()) iterators->erase(found);
}

bool LoopThread::IsFetching() noexcept {
  const auto iterators = iterators_.Lock();
  return std::ranges::any_of(*iterators,
                             [](const GaugeShare* calls) { return calls->value() > 0; });
}

}  // namespace stallmeter::internal
