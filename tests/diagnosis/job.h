#pragma once

#include <cmath>
#include <string>
#include <thread>

#include "stallmeter/device.h"
#include "stallmeter/diagnosis.h"
#include "stallmeter/iterator.h"
#include "support/fixture.h"

namespace stallmeter {

inline void PrintTo(Verdict verdict, std::ostream* out) { *out << VerdictName(verdict); }

inline void PrintTo(Cause cause, std::ostream* out) { *out << CauseName(cause); }

namespace test {

// The seconds of one training step.
struct Step {
  double input = 0;
  double host = 0;
  double device = 0;
};

inline constexpr Step kHealthy = {0.005, 0.495, 0};
inline constexpr Step kHungry = {0.25, 0.25, 0};
inline constexpr Step kOnDevice = {0.005, 0.015, 0.48};

// Plays jobs on the manual clock, under a Monitor that looks each second, as a Server's does.
class JobTest : public RegistryTest {
 protected:
  void Pass(double seconds) {
    using std::chrono::nanoseconds;
    if (watched && clock->now() == nanoseconds(0)) (void)Diagnose(registry);
    const nanoseconds end = clock->now() + nanoseconds(std::llround(seconds * 1e9));
    while (clock->now() < end) {
      const nanoseconds look =
          std::chrono::floor<std::chrono::seconds>(clock->now()) + std::chrono::seconds(1);
      clock->Set(std::min(look, end));
      if (watched && look <= end) (void)Diagnose(registry);
    }
  }

  void RunOn(const DeviceOpMetrics& op, double seconds) {
    const DeviceTimer timer = op.TimeBlocking();
    Pass(seconds);
  }
  void RunDevice(double seconds) { RunOn(forward, seconds); }

  // For work that belongs to no loop or request of this thread's.
  template <typename Work>
  static void OnAnotherThread(const Work& work) {
    std::thread(work).join();
  }

  void Run(const IteratorMetrics& iterator, int steps, Step step) {
    for (int i = 0; i < steps; ++i) {
      IteratorCall call = iterator.RecordStart();
      Pass(step.input);
      call.RecordStop();
      Pass(step.host);
      if (step.device > 0) RunDevice(step.device);
    }
  }

  Finding Find(const std::string& subject, const std::string& rank = "") const {
    const Diagnosis diagnosis = Diagnose(registry);
    for (const Finding& finding : diagnosis.findings) {
      if (finding.subject == subject && finding.rank == rank) return finding;
    }
    ADD_FAILURE() << "no " << subject << " in:\n" << diagnosis.ToText();
    return {};
  }

  bool watched = true;
  const DeviceOpMetrics forward{"forward", "GPU:0", registry};
};

}  // namespace test
}  // namespace stallmeter
