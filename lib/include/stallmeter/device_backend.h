#pragma once

// For measuring another kind of accelerator: implement DeviceWork, and pass it to DeviceBackend.

#include <chrono>
#include <memory>
#include <optional>
#include <string_view>

#include "stallmeter/detail/export.h"
#include "stallmeter/device.h"

namespace stallmeter {

// On the device's own clock, which may begin anywhere. All work on a device uses the same clock.
struct DeviceTimes {
  std::chrono::nanoseconds started{0};
  std::chrono::nanoseconds ended{0};
  std::optional<std::chrono::nanoseconds> queued = {};
  std::optional<std::chrono::nanoseconds> submitted = {};
};

struct DeviceResult {
  Outcome outcome = Outcome::kOk;
  std::optional<DeviceTimes> times = {};
  // Only for a timer round a scope of launches: whether the device was still at it after the scope.
  std::optional<bool> outlasted_scope = {};
};

// One piece of asynchronous work. It is destroyed, on any thread, soon after it has ended.
class STALLMETER_EXPORT DeviceWork {
 public:
  virtual ~DeviceWork() = default;

  // The result, or nothing while the work goes on. It must not block. Calls come from any thread,
  // one at a time, until there is a result.
  virtual std::optional<DeviceResult> Poll() noexcept = 0;

  // Blocks until Poll has a result, for DeviceEvent::Wait; it may overlap any other call. If it
  // returns early, waiting goes on by polls.
  virtual void Wait() noexcept {}

  // Work with the same non-null queue ends in the order in which it was tracked, so only the oldest
  // needs polling.
  virtual const void* queue() const noexcept { return nullptr; }
};

// What a backend may do with an op.
class STALLMETER_EXPORT DeviceBackend {
 public:
  // False if the filter leaves the device out, and its identity could not change that.
  static bool Wants(const DeviceOpMetrics& op) noexcept { return op.op_.bits() != 0; }

  // Gives `device_info` its labels, and the filter a UUID to match. Call it while it is needed, and
  // before looking at op.enabled().
  static bool NeedsIdentity(const DeviceOpMetrics& op) noexcept {
    return (op.op_.bits() & DeviceOpMetrics::kNeedsIdentity) != 0;
  }
  static void Identify(const DeviceOpMetrics& op, std::string_view name,
                       std::string_view uuid) noexcept;

  // Follows `work` until it ends. On an excluded device, or past the limit on pending events, it is
  // not measured, and is polled only for a wait or a handler.
  static DeviceEvent Track(const DeviceOpMetrics& op, std::unique_ptr<DeviceWork> work) noexcept;

  // For work that is launched over a span of the host's time: begin with op.TimeBlocking(), and end
  // with one of these. The work's times then replace the timer's.
  static DeviceEvent Track(DeviceTimer timer, std::unique_ptr<DeviceWork> work) noexcept;
  static void Discard(DeviceTimer timer) noexcept;
  // An error if an exception has been thrown since `timer` began, and is still unwinding the stack.
  static Outcome ScopeOutcome(const DeviceTimer& timer) noexcept { return timer.ScopeOutcome(); }

  // Counts work that the backend cannot follow, and logs the first reason.
  static void Refuse(const DeviceOpMetrics& op, std::string_view why) noexcept;
};

}  // namespace stallmeter
