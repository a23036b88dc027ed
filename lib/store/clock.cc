#include "store/clock.h"

#include <cmath>
#include <ctime>
#include <limits>
#include <utility>

#include "base/files.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

constexpr Nanos kCalibration = std::chrono::milliseconds(100);

constinit ClockFormula anchor;  // Guarded by the SetupLock.
constinit std::atomic<Nanos> switch_time = Nanos::max();

bool KernelUsesCpuCounter() {
  const auto source =
      ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource", 64);
  return source.ok() && (Trim(*source) == "tsc" || Trim(*source) == "arch_sys_counter");
}

// Both clocks at one moment: the tightest of a few tries, since any one may be interrupted.
ClockFormula ReadBoth() {
  ClockFormula best;
  std::uint64_t best_spread = std::numeric_limits<std::uint64_t>::max();
  for (int attempt = 0; attempt < 8; ++attempt) {
    const std::uint64_t before = ReadCpuCounter();
    const auto nanos = static_cast<std::uint64_t>(ClockFormula().Now().count());
    const std::uint64_t spread = ReadCpuCounter() - before;
    if (spread >= best_spread) continue;
    best_spread = spread;
    best = {before + spread / 2, nanos};
  }
  return best;
}

}  // namespace

Nanos ThreadCpuTime() noexcept {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

void ProcessClock::Start() {
  const SetupLock lock;
  static bool started = false;
  if (std::exchange(started, true) || !KernelUsesCpuCounter()) return;
  anchor = ReadBoth();
  switch_time = Nanos(anchor.nanos) + kCalibration;
}

Hooks<>& ProcessClock::on_switch() {
  static auto* const hooks = new Hooks<>;
  return *hooks;
}

Nanos ProcessClock::NowUncalibrated() noexcept {
  const Nanos now = ClockFormula().Now();
  if (now < switch_time.load(std::memory_order_relaxed)) return now;

  const SetupLock lock;
  if (calibrated_) return now;
  ClockFormula measured = ReadBoth();
  const auto ticks = static_cast<std::int64_t>(measured.ticks - anchor.ticks);
  const double rate =
      static_cast<double>(measured.nanos - anchor.nanos) / static_cast<double>(ticks);
  if (ticks > 0) measured.scale = std::llround(std::ldexp(rate, ClockFormula::kScaleBits));
  formula_ = measured;
  calibrated_.store(true, std::memory_order_release);
  on_switch().Run();
  return now;
}

}  // namespace stallmeter::internal
