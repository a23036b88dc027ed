#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "record/instrument.h"
#include "stallmeter/device_backend.h"
#include "subjects/device/device_state.h"

namespace stallmeter::internal {

enum class ProfilingInterval { kSubmission, kStarting, kExecuting, kDuration };
inline constexpr ProfilingInterval kIntervals[] = {
    ProfilingInterval::kSubmission, ProfilingInterval::kStarting, ProfilingInterval::kExecuting,
    ProfilingInterval::kDuration};

// When an event's work was done.
struct Timing {
  // Nothing if it was not measured, or if the times run backwards.
  std::optional<Span> Of(ProfilingInterval interval) const;

  DeviceTimes times;
  const void* device = nullptr;  // Whose clock the times are on. Null for the host's.
  Nanos to_host{0};
};

// What the copies of a DeviceOpMetrics share. Every measured event is an open DeviceTimer.
class DeviceOp final : public Instrument {
 public:
  DeviceOp(const Registry& registry, std::string_view op, const Result<std::string>& device);

  // Opens a closed timer, in place.
  void Start(DeviceTimer& timer) noexcept;

  // Each of the rest does nothing to a timer that is closed or was inherited.

  // Closes `timer` with its own time, which also goes to `timing` unless that is null.
  static void Stop(DeviceTimer& timer, Outcome outcome, std::optional<Timing>* timing) noexcept;
  // Closes it with an outcome and no time, or with neither.
  static void Abandon(DeviceTimer& timer, std::optional<Outcome> outcome) noexcept;
  // Readies it to be closed by Settle. If too much is pending, this closes it instead.
  static bool BeginTracking(DeviceTimer& timer) noexcept;
  static std::optional<Timing> Settle(DeviceTimer& timer, const DeviceResult& result) noexcept;

  // Null if the timer is closed or was inherited.
  static DeviceOp* Of(const DeviceTimer& timer) noexcept {
    return InstrumentOf<DeviceOp>(timer.open_.hold);
  }

  RegistryState& registry() const { return registry_.state(); }
  // Null if the op was refused.
  DeviceState* device() const { return device_.get(); }
  void Drop(DropReason reason, std::string_view why) const noexcept {
    registry().Drop(reason, subject_, why);
  }
  Status status() const { return status_; }

 private:
  struct PendingShard;

  DurationHistogram Declare(std::string_view interval);
  Counter Declare(Outcome outcome);
  // `record` runs just before the event ceases to be pending.
  template <typename Record>
  void Close(DeviceTimer& timer, std::optional<Nanos> runtime, Nanos now,
             const Record& record) noexcept;
  void Count(Outcome outcome) const noexcept;

  const Registry registry_;
  const Clock clock_ = registry_.state().clock();
  const std::string subject_;
  SeriesSet series_;
  const std::array<DurationHistogram, std::size(kIntervals)> durations_;
  const std::array<Counter, 3> outcomes_;
  Status status_;
  std::shared_ptr<DeviceState> device_;
  std::optional<Hooks<bool>::Hook> filter_hook_;
};

}  // namespace stallmeter::internal
