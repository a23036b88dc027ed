#include "stallmeter/opencl.h"

#include "base/log.h"
#include "stallmeter/device_backend.h"
#include "subjects/device/opencl_driver.h"
#include "subjects/device/poller.h"

namespace stallmeter {
namespace internal {
namespace {

using Cl = OpenClDriver;

template <typename Value, typename Query, typename Object>
std::optional<Value> Ask(Query query, Object* object, Cl::Info info) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some of the values are pointers.
  if (object == nullptr || query(object, info, sizeof value, &value, nullptr) != Cl::kSuccess) {
    return std::nullopt;
  }
  return value;
}

// Null for one of OpenCL's user events.
_cl_command_queue* QueueOf(const Cl& cl, _cl_event* event) {
  return Ask<_cl_command_queue*>(cl.event_info, event, Cl::kEventQueue).value_or(nullptr);
}

void Identify(const Cl& cl, const DeviceOpMetrics& op, _cl_event* event) {
  const auto device = Ask<_cl_device_id*>(cl.queue_info, QueueOf(cl, event), Cl::kQueueDevice);
  if (!device) return;
  const auto name = Ask<std::array<char, 1024>>(cl.device_info, *device, Cl::kDeviceName);
  const auto uuid = Ask<Uuid>(cl.device_info, *device, Cl::kDeviceUuid);
  DeviceBackend::Identify(op, name ? name->data() : "", uuid ? UuidText(*uuid) : "");
}

// It is polled, and sets no callback: a command whose dependency fails may never call back.
class Command final : public DeviceWork {
 public:
  Command(const Cl& cl, const DeviceOpMetrics& op, _cl_event* event)
      : cl_(cl), event_(event), measured_(op.enabled()) {}
  ~Command() override { cl_.release_event(event_); }

  std::optional<DeviceResult> Poll() noexcept override {
    const auto status = Ask<std::int32_t>(cl_.event_info, event_, Cl::kEventStatus);
    if (!status || *status < Cl::kComplete) return DeviceResult{Outcome::kError};
    if (*status > Cl::kComplete) return std::nullopt;
    return DeviceResult{Outcome::kOk, measured_ ? Times() : std::nullopt};
  }

  void Wait() noexcept override { cl_.wait_for_events(1, &event_); }

 private:
  std::optional<DeviceTimes> Times() const {
    const auto time = [this](Cl::Info info) {
      return Ask<std::chrono::nanoseconds>(cl_.profiling_info, event_, info);
    };
    const auto started = time(Cl::kStartedAt);
    const auto ended = time(Cl::kEndedAt);
    if (started && ended) {
      return DeviceTimes{*started, *ended, time(Cl::kQueuedAt), time(Cl::kSubmittedAt)};
    }
    static constinit std::atomic<bool> logged = false;
    if (!logged && QueueOf(cl_, event_) != nullptr && !logged.exchange(true)) {
      Log("an OpenCL queue lacks CL_QUEUE_PROFILING_ENABLE, so its events are counted without "
          "times");
    }
    return std::nullopt;
  }

  const Cl& cl_;
  _cl_event* const event_;
  const bool measured_;
};

DeviceEvent TrackCommand(const DeviceOpMetrics& op, _cl_event* event) {
  static constinit std::atomic<const Result<Cl>*> loaded = nullptr;
  const Result<Cl>& cl = LoadOnce(loaded, "libOpenCL.so.1");
  if (!cl.ok() || event == nullptr || cl->retain_event(event) != Cl::kSuccess) {
    DeviceBackend::Refuse(op, cl.ok() ? "the cl_event is null or invalid" : cl.status().message());
    return {};
  }
  static constinit std::atomic<bool> used = false;
  if (!used && !used.exchange(true)) Poller::StopAtExit();
  if (DeviceBackend::NeedsIdentity(op)) Identify(*cl, op, event);
  return DeviceBackend::Track(op, std::make_unique<Command>(*cl, op, event));
}

}  // namespace
}  // namespace internal

DeviceEvent opencl::Track(const DeviceOpMetrics& op, _cl_event* event) noexcept try {
  return internal::TrackCommand(op, event);
} catch (const std::bad_alloc&) {
  return {};
}

}  // namespace stallmeter
