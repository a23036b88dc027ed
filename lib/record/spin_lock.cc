#include "record/spin_lock.h"

#include <chrono>
#include <thread>

namespace stallmeter::internal {
namespace {

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

void SpinLock::WaitAndLock() noexcept {
  // Each look at the lock takes its cache line from the holder, so look seldom.
  constexpr int kPausesPerLook = 256;
  constexpr int kLooksBeforeSleep = 8;
  for (int looks = 0;; ++looks) {
    if (looks < kLooksBeforeSleep) {
      for (int i = 0; i < kPausesPerLook; ++i) Pause();
    } else {
      // The holder is not running. A yield would not let it, if its priority is lower.
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
    if (!locked_.load(std::memory_order_relaxed) && try_lock()) return;
  }
}

}  // namespace stallmeter::internal
