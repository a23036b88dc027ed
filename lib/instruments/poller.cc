#include "instruments/poller.h"

#include <algorithm>
#include <cstdlib>

namespace stallmeter::internal {
namespace {

using namespace std::chrono_literals;

constexpr auto kInterval = 5ms;
constexpr auto kHurriedInterval = 500us;
// Keeps the thread's share of a core small when thousands of events are pending.
constexpr auto kIntervalPerTask = 4us;
// Waking the thread costs the host a system call, so it does not sleep at the first lull.
constexpr int kIdleStepsBeforeSleep = 200;
constexpr auto kLongestWaitAtExit = 1s;

constinit std::atomic<Poller*> instance = nullptr;
constinit thread_local bool on_poller_thread = false;

}  // namespace

Poller::Poller() : thread_("stallmeter-poll", kInterval, [this] { return Step(); }) {}

Poller& Poller::Get() {
  const auto usable = [] {
    Poller* const poller = instance.load(std::memory_order_acquire);
    return poller != nullptr && !poller->thread_.inherited() ? poller : nullptr;
  };
  if (Poller* const poller = usable()) return *poller;
  const SetupLock lock;
  if (usable() == nullptr) {
    instance = new Poller;
    KeepForever(instance);
    StopAtExit();
  }
  return *instance;
}

void Poller::Add(std::shared_ptr<Task> task, const void* queue) {
  constexpr std::size_t kLeastToPrune = 1024;
  std::unique_lock lock(lock_);
  // While a handler holds the thread up, tasks that the host waited for would pile up here.
  if (added_.size() >= std::max(prune_at_, kLeastToPrune)) {
    std::erase_if(added_, [](const Added& added) { return added.task->ended(); });
    prune_at_ = 2 * added_.size();
  }
  added_.push_back({std::move(task), queue});
  const bool wake = std::exchange(asleep_, false);
  lock.unlock();
  if (wake) thread_.Wake();
}

void Poller::BeginHurry() {
  if (hurries_++ == 0) thread_.Wake();
}

std::chrono::nanoseconds Poller::Step() {
  on_poller_thread = true;
  std::vector<Added> added;
  {
    const std::lock_guard lock(lock_);
    added.swap(added_);
    prune_at_ = 0;
    idle_steps_ = added.empty() && unordered_.empty() && ordered_.empty() ? idle_steps_ + 1 : 0;
    asleep_ = idle_steps_ > kIdleStepsBeforeSleep;
    if (asleep_) return 24h;
  }
  for (auto& [task, queue] : added) {
    if (queue == nullptr) {
      unordered_.push_back(std::move(task));
    } else {
      ordered_[queue].push_back(std::move(task));
    }
  }
  polling_ = true;
  PollAll();
  polling_ = false;
  return std::max<std::chrono::nanoseconds>(
      hurries_ > 0 ? kHurriedInterval : kInterval,
      kIntervalPerTask * (unordered_.size() + ordered_.size()));
}

void Poller::PollAll() {
  const auto over = [this](const std::shared_ptr<Task>& task) { return !stopped_ && task->Poll(); };
  std::erase_if(unordered_, over);
  for (auto next = ordered_.begin(); next != ordered_.end();) {
    const auto entry = next++;
    auto& tasks = entry->second;
    while (!tasks.empty() && over(tasks.front())) tasks.pop_front();
    if (tasks.empty()) ordered_.erase(entry);
  }
}

void Poller::StopAtExit() {
  std::atexit([] {
    Poller* const poller = instance;
    if (poller != nullptr && !poller->thread_.inherited()) poller->Stop();
  });
}

// A handler may be waiting for something that the exiting thread holds, hence the limit.
void Poller::Stop() {
  if (stopped_.exchange(true) || on_poller_thread) return;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  while (polling_ && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(100us);
  }
}

}  // namespace stallmeter::internal
