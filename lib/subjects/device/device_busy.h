#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "record/instrument.h"
#include "record/series_set.h"
#include "stallmeter/device_backend.h"
#include "subjects/device/span_union.h"

namespace stallmeter::internal {

// Counts the union of the times in which one device worked, whether the host's clock or the
// device's measured them. Safe on any thread. Hold it in a shared_ptr.
class DeviceBusy : public std::enable_shared_from_this<DeviceBusy> {
 public:
  explicit DeviceBusy(SecondsCounter seconds) : seconds_(seconds) {}

  void AddHostSpan(Span span) noexcept;
  // `tracked` and `now` are host times at which the work had been queued and had ended. Returns
  // what to add to the device's clock to get the host's.
  Nanos AddDeviceSpan(const DeviceTimes& times, Nanos tracked, Nanos now) noexcept;

 private:
  // A thread that finds another one adding gathers its short spans here until the next poll, and so
  // takes the shared lock once for many.
  struct alignas(kCacheLine) Backlog {
    std::atomic<bool> open = false;
    SpinLock lock;  // Guards the spans, and changes to `open`.
    std::vector<Span> spans;
  };
  class Flush;

  void Defer(Backlog& backlog, Span span);
  void Drain(Backlog& backlog);  // Under both locks.
  void OnFork();

  const SecondsCounter seconds_;
  std::array<Backlog, kShards> backlogs_;

  // The union has a clock of its own, at a fixed distance from the device's. So a better estimate
  // of the device's clock never disturbs the union of the device's own spans.
  alignas(kCacheLine) SpinLock lock_;  // Guards the rest.
  SpanUnion union_;
  Nanos host_to_union_{0};
  std::optional<Nanos> device_to_union_;
  Nanos device_to_host_{0};
  Nanos estimated_at_{0};

  ForkHook fork_hook_{[this] { OnFork(); }};
};

}  // namespace stallmeter::internal
