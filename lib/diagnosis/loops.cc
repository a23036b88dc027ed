#include "diagnosis/loops.h"

#include <algorithm>
#include <map>

#include "diagnosis/rules.h"

namespace stallmeter::internal {
namespace {

// From the first slice to which it added anything to the last, both included.
double SecondsAtWork(const IteratorHistory& iterator, const Window& window) {
  std::optional<std::size_t> next;
  double seconds = 0;
  iterator.ForEachSlice(window, [&](std::size_t index, const auto& /*added*/) {
    for (next = next.value_or(index); *next <= index; ++*next)
      seconds += window.slices()[*next].seconds;
  });
  return seconds;
}

double WaitOf(const IteratorHistory& iterator, const Window& window) {
  // Copies with equal labels add up, and their lifetimes show how many ran at once.
  double copies = iterator.most_open_epochs;
  if (copies > 1) {
    const double at_work = std::max(SecondsAtWork(iterator, window), kLeastSeconds);
    copies = std::clamp(iterator.window.lifetime_seconds / at_work, 1.0, copies);
  }
  return std::min(Ratio(iterator.window.busy_seconds, window.seconds() * copies), 1.0);
}

// Where one name runs on the host and on a device, the job waits only for the device's.
std::vector<LoopIterator> IteratorsOf(const RankEvidence& rank) {
  std::vector<LoopIterator> iterators;
  for (const auto& [key, iterator] : rank.training.all<IteratorEvidence>()) {
    const bool has_run = iterator.now.totals.calls > 0;
    if (!has_run && !iterator.now.alive) continue;
    if (!iterators.empty() && iterators.back().name == key.name) {
      const bool other_has_run = iterators.back().evidence.now.totals.calls > 0;
      if (!has_run || (other_has_run && key.device.starts_with("cpu"))) continue;
      iterators.pop_back();
    }
    iterators.push_back({key.name, iterator, nullptr, WaitOf(iterator, rank.training.window)});
  }
  return iterators;
}

void Join(LoopIterator& iterator, Loop& loop) {
  const IteratorEvidence& evidence = iterator.evidence;
  iterator.loop = &loop;
  loop.quiet_at_least = std::min(loop.quiet_at_least, evidence.quiet_at_least);
  if (evidence.now.totals.calls > 0)
    loop.quiet_at_most = std::min(loop.quiet_at_most, evidence.quiet_at_most);
  loop.in_call = loop.in_call || evidence.in_call();
  loop.in_epoch = loop.in_epoch || evidence.in_epoch();
  if (loop.most_called == nullptr ||
      evidence.now.totals.calls > loop.most_called->evidence.now.totals.calls) {
    loop.most_called = &iterator;
  }
  if (evidence.nested) return;  // Its waits lie within another's.
  loop.wait = std::min(loop.wait + iterator.wait, 1.0);
  if (loop.longest_wait == nullptr || iterator.wait > loop.longest_wait->wait)
    loop.longest_wait = &iterator;
}

void AddIdleness(const RankEvidence& rank, Loop& loop) {
  for (const auto [process, number] : loop.threads) {
    const auto found = rank.hosts.find({process});
    if (found == rank.hosts.end() || !found->second.now.loop_idle_seconds.contains(number))
      continue;
    const HostEvidence::Reading& host = found->second.now;
    const double idle = host.loop_idle_seconds.at(number);
    loop.idle_seconds = std::min(loop.idle_seconds.value_or(kForever), idle + host.frozen_for);
    loop.all_idle_seconds = std::min(loop.all_idle_seconds.value_or(kForever),
                                     std::min(idle, host.helpers_idle_seconds) + host.frozen_for);
  }
}

}  // namespace

Loops::Loops(const RankEvidence& evidence) : rank(evidence), iterators(IteratorsOf(evidence)) {
  std::map<LoopId, Loop*> by_thread;
  Loop* unplaced = nullptr;
  for (LoopIterator& iterator : iterators) {
    const LoopIds& threads = iterator.evidence.loops;
    Loop* loop = threads.empty() ? unplaced : nullptr;
    for (const LoopId& thread : threads) {
      if (const auto known = by_thread.find(thread); known != by_thread.end()) loop = known->second;
    }
    if (loop == nullptr) loop = &loops.emplace_back();
    if (threads.empty()) unplaced = loop;
    for (const LoopId& thread : threads) by_thread.emplace(thread, loop);
    Join(iterator, *loop);
  }
  for (const auto& [thread, loop] : by_thread) loop->threads.push_back(thread);
  for (Loop& loop : loops) {
    loop.device = devices.OfLoop(loop.threads);
    AddIdleness(rank, loop);
  }
  if (const auto first = rank.hosts.find({0}); first != rank.hosts.end()) {
    interactive = first->second.now.interactive;
    epochs_remain = first->second.now.epochs_remain;
  }
}

bool Loops::WorkedWithin(double seconds) const {
  return rank.pause.now.age > 0 || std::ranges::any_of(loops, [&](const Loop& loop) {
           const double idle = loop.all_idle_seconds.value_or(kForever);
           return std::min(loop.quiet_at_most, idle) < seconds;
         });
}

}  // namespace stallmeter::internal
