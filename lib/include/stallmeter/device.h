#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "stallmeter/detail/export.h"
#include "stallmeter/detail/gate.h"
#include "stallmeter/registry.h"
#include "stallmeter/request.h"
#include "stallmeter/status.h"

namespace stallmeter {
class DeviceBackend;
namespace internal {
class DeviceOp;
class DeviceState;
class Event;
class RuntimeClaim;
enum class SubjectId : std::uint32_t;

// For whom an event works.
struct DeviceUsers {
  bool operator!=(const DeviceUsers& other) const {
    return model != other.model || loop != other.loop;
  }

  SubjectId model{};
  SubjectId loop{};
};
}  // namespace internal

// An event's profiling intervals. One that was not measured is absent, never zero.
struct DeviceIntervals {
  std::optional<std::chrono::nanoseconds> submission;  // Queued to submitted.
  std::optional<std::chrono::nanoseconds> starting;    // Submitted to started.
  std::optional<std::chrono::nanoseconds> executing;   // Started to ended.
  std::optional<std::chrono::nanoseconds> duration;    // Of a user event: created to set.
};

// Work on a device, which ends once. Copies refer to the same event, are safe on any thread and may
// outlive their DeviceOpMetrics. Tracked work is counted whether or not a handle is kept. Waits and
// handlers work on a device that the filter excludes, too.
//
// An empty handle, or one that a forked child inherited, has already ended as cancelled.
class STALLMETER_EXPORT DeviceEvent {
 public:
  using Handler = std::function<void(Outcome)>;

  DeviceEvent() = default;

  // Ends when all of `events` have, and fails if any did. Each of its intervals is the union of
  // theirs. It records nothing of its own, and ignores empty handles.
  static DeviceEvent Group(const std::vector<DeviceEvent>& events) noexcept;

  // Ends a user event; only the first call counts. One that is dropped unset is cancelled.
  void Set(Outcome outcome = Outcome::kOk) const noexcept;

  // Blocks until the event has ended, its metrics are recorded and its handlers have run.
  Outcome Wait() const noexcept;
  // The same, or nothing after `timeout`. With a timeout of 0 it only looks.
  std::optional<Outcome> WaitFor(std::chrono::nanoseconds timeout) const noexcept;

  // `handler` runs once: here if the event has ended, else on the thread that sets it, waits for it
  // or polls devices. Keep it short. An exception from it is counted and goes no further.
  void OnComplete(Handler handler) const noexcept;

  // Waits first.
  DeviceIntervals intervals() const;

  explicit operator bool() const noexcept { return event_ != nullptr; }
  friend bool operator==(const DeviceEvent& a, const DeviceEvent& b) {
    return a.event_ == b.event_;
  }
  friend bool operator!=(const DeviceEvent& a, const DeviceEvent& b) { return !(a == b); }

 private:
  friend class internal::Event;

  std::shared_ptr<internal::Event> event_;
};

// Times a call that blocks until the device is done. It may move between threads and outlive its
// DeviceOpMetrics. It stops when it is destroyed: as an error, if that is due to an exception.
class [[nodiscard]] STALLMETER_EXPORT DeviceTimer {
 public:
  DeviceTimer() = default;
  DeviceTimer(DeviceTimer&& other) noexcept : open_(std::exchange(other.open_, {})) {}
  DeviceTimer& operator=(DeviceTimer other) noexcept {
    std::swap(open_, other.open_);
    return *this;
  }
  ~DeviceTimer() {
    if (open_.hold.shard != nullptr) Stop(ScopeOutcome());
  }

  // Only the first call counts.
  void Stop(Outcome outcome = Outcome::kOk) noexcept;

 private:
  friend class DeviceBackend;
  friend class DeviceOpMetrics;
  friend class internal::DeviceOp;

  Outcome ScopeOutcome() const noexcept;

  struct {
    internal::Hold hold;
    internal::RuntimeClaim* request = nullptr;
    std::chrono::nanoseconds start{0};
    internal::DeviceUsers users;
    int exceptions = 0;
  } open_;
};

// Measures one kind of work on one device. The time of each event also goes to the request that was
// current when it began. Separate objects with equal labels add up in the same series.
class STALLMETER_EXPORT DeviceOpMetrics {
 public:
  DeviceOpMetrics() = default;
  DeviceOpMetrics(std::string_view op, std::string_view device,
                  const Registry& registry = Registry::Default());

  DeviceTimer TimeBlocking() const noexcept { return enabled() ? StartTimer() : DeviceTimer(); }
  // An event that lasts from now until Set.
  [[nodiscard]] DeviceEvent CreateUserEvent() const noexcept;

  // False while the config's device filter leaves this device out.
  bool enabled() const noexcept { return (op_.bits() & kEnabled) != 0; }
  Status status() const;

 private:
  friend class DeviceBackend;
  friend class internal::DeviceState;

  enum GateBit : std::uint8_t { kEnabled = 1, kNeedsIdentity = 2 };

  DeviceTimer StartTimer() const noexcept;

  internal::Gated<internal::DeviceOp> op_;
};

}  // namespace stallmeter
