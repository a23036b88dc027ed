#pragma once

#include <atomic>

namespace stallmeter::internal {

// For sections of a few nanoseconds: it costs one atomic instruction where std::mutex costs two.
class SpinLock {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      WaitAndLock();
  }
  bool try_lock() noexcept { return !locked_.exchange(true, std::memory_order_acquire); }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  void WaitAndLock() noexcept;

  std::atomic<bool> locked_ = false;
};

}  // namespace stallmeter::internal
