#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/setup_lock.h"

namespace stallmeter::internal {

// A span, or a time on this process's clock. Times from two processes are never compared.
using Nanos = std::chrono::nanoseconds;

// A division, so that a time equal to a bucket's bound gives exactly that bound.
inline double ToSeconds(Nanos span) { return static_cast<double>(span.count()) / 1e9; }

// What the calling thread has used so far.
Nanos ThreadCpuTime() noexcept;

inline std::uint64_t ReadCpuCounter() noexcept {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  std::uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
#error "stallmeter supports x86-64 and arm64"
#endif
}

// Turns the CPU's counter, which is twice as quick to read, into CLOCK_MONOTONIC's nanoseconds.
struct ClockFormula {
  static constexpr int kScaleBits = 32;

  std::uint64_t ticks = 0;
  std::uint64_t nanos = 0;  // At `ticks`.
  std::uint64_t scale = 0;  // Nanoseconds a tick, in fixed point. 0 means CLOCK_MONOTONIC itself.

  Nanos Now() const noexcept {
    if (scale == 0) return std::chrono::steady_clock::now().time_since_epoch();
    const auto elapsed = static_cast<std::int64_t>(ReadCpuCounter() - ticks);
    const auto scaled = __extension__ __int128(elapsed) * static_cast<std::int64_t>(scale);
    return Nanos(nanos + static_cast<std::uint64_t>(scaled >> kScaleBits));
  }
};

// This process's clock. It is CLOCK_MONOTONIC until the first read that comes 100 ms after Start(),
// which measures the counter's rate and switches to it without a step, if the kernel trusts it too.
class ProcessClock {
 public:
  static void Start();
  static Nanos Now() noexcept {
    return calibrated_.load(std::memory_order_acquire) ? formula_.Now() : NowUncalibrated();
  }

  // Both under the SetupLock.
  static const ClockFormula& formula() { return formula_; }
  static Hooks<>& on_switch();

 private:
  static Nanos NowUncalibrated() noexcept;

  static inline constinit std::atomic<bool> calibrated_ = false;
  static inline constinit ClockFormula formula_;
};

}  // namespace stallmeter::internal
