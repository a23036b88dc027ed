#include "base/setup_lock.h"

#include <pthread.h>

#include <mutex>
#include <vector>

namespace stallmeter::internal {
namespace {

// A recursive mutex knows its owner by thread id, which fork changes; so count the depth here.
constinit std::mutex mutex;
constinit thread_local int depth = 0;

void Lock() {
  if (depth++ == 0) mutex.lock();
}

void Unlock() {
  if (--depth == 0) mutex.unlock();
}

Hooks<>& ForkHooks() {
  static auto* const hooks = new Hooks<>;
  return *hooks;
}

void InChild() {
  ++fork_generation;
  ForkHooks().Run();
  Unlock();
}

// Before the host's own static constructors, which may make metrics.
[[gnu::constructor(101)]] void WatchForks() {
  ForkHooks();
  pthread_atfork(Lock, Unlock, InChild);
}

}  // namespace

constinit std::atomic<std::uint16_t> fork_generation = 0;

SetupLock::SetupLock() noexcept { Lock(); }
SetupLock::~SetupLock() { Unlock(); }

ForkHook::ForkHook(std::function<void()> in_child) : Hook(ForkHooks(), std::move(in_child)) {}

void KeepForever(const void* object) {
  const SetupLock lock;
  static auto* const kept = new std::vector<const void*>;
  kept->push_back(object);
}

}  // namespace stallmeter::internal
