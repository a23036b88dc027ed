#pragma once

// Whether a thread, or the processes that work for it, did anything between two looks at /proc.

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace stallmeter::internal {

// Totals so far.
struct Usage {
  double cpu_seconds = 0;  // For a thread, also its waits for a core.
  double io_bytes = 0;
  double wake_ups = 0;
};

enum class Activity {
  kWorks,
  kWaitsForChild,
  kNone,
};

class ThreadActivity {
 public:
  // Over the last `seconds`, which is when it was last called. Nothing if /proc does not say.
  std::optional<Activity> Look(pid_t thread, double seconds);

 private:
  Usage usage_;
};

// This process, less the calling thread, and its descendants.
class HelperActivity {
 public:
  bool Works(double seconds);
  // For a look that is skipped. The next then finds work.
  void Forget() { usage_.reset(); }

 private:
  std::optional<Usage> usage_;
};

}  // namespace stallmeter::internal
