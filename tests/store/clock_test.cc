#include "store/clock.h"

#include <gtest/gtest.h>

namespace stallmeter::internal {
namespace {

using namespace std::chrono_literals;

// Each reading lies between two of the kernel's, however long this thread is kept waiting.
TEST(ClockTest, KeepsToTheKernelsClockThroughTheSwitch) {
  const auto kernel = [] { return std::chrono::steady_clock::now().time_since_epoch(); };
  ProcessClock::Start();
  for (const Nanos end = kernel() + 300ms; kernel() < end;) {
    const Nanos before = kernel();
    const Nanos now = ProcessClock::Now();
    const Nanos after = kernel();
    const Nanos slack = 1ms + (after - (end - 300ms)) / 100;
    ASSERT_GE(now, before - slack);
    ASSERT_LE(now, after + slack);
  }
}

}  // namespace
}  // namespace stallmeter::internal
