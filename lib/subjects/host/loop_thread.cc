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
    this_thread_work.loop = nullptr;
  }};
};

LoopThread::LoopThread(int number)
    : number_(number), subject_(IdOfSubject(LoopSubject(number), SIZE_MAX)) {}

LoopThread& LoopThread::Become() {
  LoopThread*& own = this_thread_work.loop;
  if (own != nullptr) return *own;
  struct AtThreadEnd {
    ~AtThreadEnd() {
      if (LoopThread* const loop = std::exchange(this_thread_work.loop, nullptr)) loop->id_ = 0;
    }
  };
  static thread_local const AtThreadEnd at_thread_end;
  const SetupLock lock;
  own = &Pool::Take();
  for (auto& place : own->iterators_) place = nullptr;
  own->id_ = gettid();
  return *own;
}

void LoopThread::Join(const GaugeShare& open_calls) noexcept {
  std::size_t place =
      std::ranges::find(iterators_, nullptr, [](auto& each) { return each.load(); }) -
      iterators_.begin();
  if (place == kMostIterators) place = next_to_replace_++ % kMostIterators;
  iterators_[place] = open_calls.cell();
  places_used_ = std::max(places_used_, place + 1);
}

void LoopThread::Leave(const GaugeShare& open_calls) noexcept {
  for (std::atomic<const Word*>& place : iterators_) {
    const Word* leaving = open_calls.cell();
    if (place.load(std::memory_order_relaxed) == leaving)
      place.compare_exchange_strong(leaving, nullptr);
  }
}

}  // namespace stallmeter::internal
