#pragma once

// How instruments keep state that threads share, and that a fork may cut in two.

#include <memory>
#include <utility>

#include "base/setup_lock.h"
#include "record/spin_lock.h"

namespace stallmeter::internal {

// Access to a T for as long as this holds its lock. False if it does not.
template <typename T>
class [[nodiscard]] Locked {
 public:
  Locked(T& value, SpinLock* held) noexcept : value_(&value), held_(held) {}
  ~Locked() { Unlock(); }
  Locked(Locked&& other) noexcept
      : value_(other.value_), held_(std::exchange(other.held_, nullptr)) {}
  Locked& operator=(Locked&&) = delete;

  explicit operator bool() const noexcept { return held_ != nullptr; }
  T& operator*() const noexcept { return *value_; }
  T* operator->() const noexcept { return value_; }
  void Unlock() noexcept {
    if (held_ != nullptr) std::exchange(held_, nullptr)->unlock();
  }

 private:
  T* value_;
  SpinLock* held_;
};

// A T that is reached only under its lock, which is for a few nanoseconds at a time.
template <typename T>
class Guarded {
 public:
  Locked<T> Lock() noexcept {
    lock_.lock();
    return {value_, &lock_};
  }
  Locked<T> TryLock() noexcept { return {value_, lock_.try_lock() ? &lock_ : nullptr}; }

 private:
  SpinLock lock_;
  T value_ = {};
};

// A T that starts afresh in a forked child, since what it held was the parent's.
template <typename T>
class PerProcess {
 public:
  T& operator*() noexcept { return value_; }
  T* operator->() noexcept { return &value_; }

 private:
  T value_ = {};
  ForkHook fork_hook_{[this] { Renew(value_); }};
};

// A T that a forked child must neither use nor destroy: it may be half changed, or hold what only
// the parent can release.
template <typename T>
class ParentOnly {
 public:
  template <typename... Arguments>
  explicit ParentOnly(Arguments&&... arguments) : value_(std::forward<Arguments>(arguments)...) {}
  ~ParentOnly() {
    if (!inherited()) std::destroy_at(&value_);
  }
  ParentOnly(const ParentOnly&) = delete;
  ParentOnly& operator=(const ParentOnly&) = delete;

  bool inherited() const noexcept { return origin_.inherited(); }
  // Null in a forked child.
  T* get() noexcept { return inherited() ? nullptr : &value_; }

 private:
  const Origin origin_ = Origin::Here();
  union {
    T value_;
  };
};

// A pointer to a new T, for an owner that has to ask `inherited` anyway. A forked child that drops
// it leaves the T alone.
template <typename T, typename... Arguments>
[[gnu::always_inline]] inline std::shared_ptr<T> MakeParentOnly(Arguments&&... arguments) {
  auto kept = std::make_shared<ParentOnly<T>>(std::forward<Arguments>(arguments)...);
  T* const value = kept->get();
  return {std::move(kept), value};
}

}  // namespace stallmeter::internal
