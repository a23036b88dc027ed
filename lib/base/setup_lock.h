#pragma once

#include <functional>
#include <list>
#include <new>
#include <utility>

#include "stallmeter/detail/origin.h"

namespace stallmeter::internal {

// Holds the process's one lock for slow paths: making series, slot cells, changing config. It is
// recursive, and fork() takes it, so all that it guards is whole in the child.
//
// It comes last in the lock order: code that holds an instrument's lock may take it, never the
// reverse. Do not wait for another thread under it.
class SetupLock {
 public:
  SetupLock() noexcept;
  ~SetupLock();
  SetupLock(const SetupLock&) = delete;
  SetupLock& operator=(const SetupLock&) = delete;
};

// Callbacks that run under the SetupLock, in the order in which they were added.
template <typename... Args>
class Hooks {
 public:
  // Stays in the list while it lives. Declare it after the members that its callback uses.
  class Hook {
   public:
    Hook(Hooks& hooks, std::function<void(Args...)> callback) : hooks_(hooks) {
      const SetupLock lock;
      position_ = hooks.callbacks_.insert(hooks.callbacks_.end(), std::move(callback));
    }
    ~Hook() {
      const SetupLock lock;
      hooks_.callbacks_.erase(position_);
    }
    Hook(const Hook&) = delete;
    Hook& operator=(const Hook&) = delete;

   private:
    Hooks& hooks_;
    typename std::list<std::function<void(Args...)>>::iterator position_;
  };

  void Run(Args... args) {
    const SetupLock lock;
    for (const auto& callback : callbacks_) callback(args...);
  }

 private:
  std::list<std::function<void(Args...)>> callbacks_;
};

// Runs its callback in a forked child, before fork() returns there.
class ForkHook : Hooks<>::Hook {
 public:
  explicit ForkHook(std::function<void()> in_child);
};

// For a ForkHook. Starts `object` afresh without destroying it, since a thread that the child lacks
// may have left it locked or half changed.
template <typename T>
void Renew(T& object) {
  new (&object) T();
}

// Keeps `object` allocated, and reachable for leak checkers, until the process ends.
void KeepForever(const void* object);

}  // namespace stallmeter::internal
