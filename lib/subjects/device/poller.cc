#include "subjects/device/poller.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <cstdlib>

namespace stallmeter::internal {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

constexpr auto kInterval = 5ms;
constexpr auto kHurriedInterval = 500us;
// Keeps the thread's share of a core small when thousands of events are pending.
constexpr auto kIntervalPerTask = 4us;
// Waking the thread costs the host a system call, so it does not sleep at the first lull.
constexpr int kIdleStepsBeforeSleep = 200;
// For a step. A handler may be waiting for something that the waiting thread holds.
constexpr auto kLongestWait = 1s;

constinit std::atomic<Poller*> instance = nullptr;
constinit thread_local bool on_poller_thread = false;

}  // namespace

Poller::Poller() : thread_("stallmeter-poll", kInterval, [this] { return Step(); }) {}

Poller* Poller::Running() {
  Poller* const poller = instance.load(std::memory_order_acquire);
  return poller != nullptr && !poller->thread_.inherited() ? poller : nullptr;
}

Poller& Poller::Get() {
  if (Poller* const poller = Running()) return *poller;
  const SetupLock lock;
  if (Running() == nullptr) {
    instance = new Poller;
    KeepForever(instance);
    StopAtExit();
  }
  return *instance;
}

void Poller::Add(std::shared_ptr<Task> task, const void* queue) {
  constexpr std::size_t kLeastToPrune = 1024;
  auto inbox = inbox_.Lock();
  // While a handler holds the thread up, tasks that the host waited for would pile up here.
  if (inbox->added.size() >= std::max(inbox->prune_at, kLeastToPrune)) {
    std::erase_if(inbox->added, [](const Added& added) { return added.task->ended(); });
    inbox->prune_at = 2 * inbox->added.size();
  }
  inbox->added.push_back({std::move(task), queue});
  const bool wake = std::exchange(inbox->asleep, false);
  inbox.Unlock();
  if (wake) thread_.Wake();
}

void Poller::BeginHurry() {
  if (hurries_++ == 0) thread_.Wake();
}

std::chrono::nanoseconds Poller::Step() {
  on_poller_thread = true;
  ++step_edges_;
  const absl::Cleanup ended = [this] { ++step_edges_; };
  std::vector<Added> added;
  {
    const auto inbox = inbox_.Lock();
    added.swap(inbox->added);
    inbox->prune_at = 0;
    idle_steps_ = added.empty() && unordered_.empty() && ordered_.empty() ? idle_steps_ + 1 : 0;
    inbox->asleep = idle_steps_ > kIdleStepsBeforeSleep;
    if (inbox->asleep) return 24h;
  }
  for (auto& [task, queue] : added) {
    if (queue == nullptr) {
      unordered_.push_back(std::move(task));
    } else {
      ordered_[queue].push_back(std::move(task));
    }
  }
  PollAll();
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

void Poller::CatchUp() {
  if (Poller* const poller = Running()) poller->AwaitNextStep(SteadyClock::now() + kLongestWait);
}

void Poller::StopAtExit() {
  std::atexit([] {
    if (Poller* const poller = Running()) poller->Stop();
  });
}

void Poller::Stop() {
  const Deadline deadline = SteadyClock::now() + kLongestWait;
  AwaitNextStep(deadline);
  if (stopped_.exchange(true)) return;
  const std::uint64_t edges = step_edges_;
  AwaitStepEdge(edges + edges % 2, deadline);
}

void Poller::AwaitNextStep(Deadline deadline) {
  if (stopped_) return;
  const std::uint64_t edges = step_edges_;
  thread_.Wake();
  AwaitStepEdge(edges + edges % 2 + 2, deadline);
}

void Poller::AwaitStepEdge(std::uint64_t edge, Deadline deadline) const {
  while (!on_poller_thread && step_edges_ < edge && SteadyClock::now() < deadline) {
    std::this_thread::sleep_for(100us);
  }
}

}  // namespace stallmeter::internal
