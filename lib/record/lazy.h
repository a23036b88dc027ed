#pragma once

#include <atomic>
#include <new>
#include <utility>

#include "base/setup_lock.h"

namespace stallmeter::internal {

// An object that is made at its first use, under the SetupLock. Safe on any thread.
template <typename T>
class Lazy {
 public:
  Lazy() = default;
  ~Lazy() { delete get(); }
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;

  // Null until it is made.
  T* get() const noexcept { return object_.load(std::memory_order_acquire); }

  // Null if memory has run out.
  template <typename Made = T, typename... Arguments>
  Made* GetOrMake(Arguments&... arguments) noexcept {
    T* const object = get();
    return static_cast<Made*>(object != nullptr ? object : Make<Made>(arguments...));
  }

 private:
  template <typename Made, typename... Arguments>
  [[gnu::noinline]] T* Make(Arguments&... arguments) noexcept try {
    const SetupLock lock;
    if (get() == nullptr) object_ = new Made(arguments...);
    return get();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  std::atomic<T*> object_ = nullptr;
};

}  // namespace stallmeter::internal
