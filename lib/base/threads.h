#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <memory>
#include <thread>

#include "base/setup_lock.h"

namespace stallmeter::internal {

// Blocks asynchronous signals on this thread. Threads started meanwhile inherit the mask, so they
// never take a signal that is meant for the host.
class BlockedSignals {
 public:
  BlockedSignals() noexcept;
  ~BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;

 private:
  sigset_t previous_ = {};
};

// Starts a named thread that takes no signals. If the system has none to give, this logs why and
// returns a thread that is not joinable.
std::thread StartThread(const char* name, std::function<void()> body);

// Calls `step` on a thread of its own: first after `delay`, then after whatever delay `step`
// returns. An exception from `step` is logged. A forked child has no such thread.
class PeriodicThread {
 public:
  using Step = std::function<std::chrono::nanoseconds()>;

  PeriodicThread(const char* name, std::chrono::nanoseconds delay, Step step);
  // Waits for a running step, unless that step is the caller. Not under the SetupLock.
  ~PeriodicThread();
  PeriodicThread(const PeriodicThread&) = delete;
  PeriodicThread& operator=(const PeriodicThread&) = delete;

  // Cuts the current delay short, or the next one if a step is running.
  void Wake();
  bool inherited() const { return origin_.inherited(); }

 private:
  struct Shared;

  const Origin origin_ = Origin::Here();
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace stallmeter::internal
