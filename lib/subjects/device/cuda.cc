#include "stallmeter/cuda.h"

#include "base/text.h"
#include "subjects/device/cuda_context.h"

namespace stallmeter {
namespace internal {

constinit std::atomic<const Result<CudaDriver>*> cuda_driver = nullptr;

namespace {

// Even an idle stream takes some microseconds to reach an event.
constexpr Nanos kOutlastingMargin = std::chrono::microseconds(250);

// An event that is recorded in a capture becomes part of the host's graph, and cannot be queried.
bool IsCapturing(const CudaDriver& driver, CUstream_st* stream) {
  int status = CudaDriver::kNotCapturing;
  return driver.is_capturing(stream, &status) == CudaDriver::kCaptureImplicit ||
         status != CudaDriver::kNotCapturing;
}

// Of the current context's device.
void Identify(const CudaDriver& driver, const DeviceOpMetrics& op) {
  int device = 0;
  std::array<char, 256> name = {};
  Uuid uuid = {};
  if (driver.current_device(&device) != CudaDriver::kSuccess ||
      driver.device_name(name.data(), name.size() - 1, device) != CudaDriver::kSuccess ||
      driver.device_uuid(&uuid, device) != CudaDriver::kSuccess) {
    return;
  }
  const bool is_instance = std::string_view(name.data()).find(" MIG ") != std::string_view::npos;
  DeviceBackend::Identify(op, name.data(), Cat(is_instance ? "MIG-" : "GPU-", UuidText(uuid)));
}

}  // namespace

// The work between two events on a stream.
class StreamWork final : public DeviceWork {
 public:
  StreamWork(std::shared_ptr<CudaContext> context, CUstream_st* stream)
      : context_(std::move(context)), driver_(context_->driver()), stream_(stream) {}

  ~StreamWork() override {
    context_->ReturnEvent(start_.event);
    context_->ReturnEvent(end_.event);
  }

  // It needs an Entry.
  bool RecordStart() { return Record(start_); }

  // False if the stream is now being captured, which leaves nothing to measure.
  bool RecordEnd(Outcome outcome) {
    const CudaContext::Entry entry(*context_);
    if (entry.ok() && IsCapturing(driver_, stream_)) return false;
    outcome_ = outcome;
    recorded_ = entry.ok() && Record(end_);
    scope_end_ = ProcessClock::Now();
    return true;
  }

  std::optional<DeviceResult> Poll() noexcept override {
    const CudaContext::Entry entry(*context_);
    if (!entry.ok()) return DeviceResult{Outcome::kCancelled};
    if (!recorded_) return DeviceResult{Outcome::kError};
    const Nanos now = ProcessClock::Now();
    const int code = driver_.query_event(end_.event);
    if (code == CudaDriver::kNotReady) {
      end_.not_before = now;
      return std::nullopt;
    }
    if (code == CudaDriver::kDeinitialized) return DeviceResult{Outcome::kCancelled};
    const auto placed = code == CudaDriver::kSuccess ? context_->Place(start_, end_) : std::nullopt;
    if (!placed) return DeviceResult{Outcome::kError};
    return DeviceResult{outcome_, DeviceTimes{placed->span.start, placed->span.end},
                        placed->least_end > scope_end_ + kOutlastingMargin};
  }

  const void* queue() const noexcept override {
    const auto number = reinterpret_cast<std::uintptr_t>(stream_);
    if (number == CudaDriver::kPerThreadStream) return nullptr;
    return number <= CudaDriver::kLegacyStream ? static_cast<const void*>(context_.get()) : stream_;
  }

  bool inherited() const { return origin_.inherited(); }

 private:
  bool Record(StreamMark& mark) {
    mark = {context_->TakeEvent(), ProcessClock::Now()};
    return mark.event != nullptr &&
           driver_.record_event(mark.event, stream_) == CudaDriver::kSuccess;
  }

  const std::shared_ptr<CudaContext> context_;
  const CudaDriver& driver_;
  CUstream_st* const stream_;
  const Origin origin_ = Origin::Here();
  StreamMark start_;
  StreamMark end_;
  Nanos scope_end_{0};
  Outcome outcome_ = Outcome::kOk;
  bool recorded_ = false;
};

}  // namespace internal

namespace cuda {

using internal::CudaContext;
using internal::StreamWork;

void ScopedTimer::Start(const DeviceOpMetrics& op, CUstream_st* stream) noexcept try {
  const auto& driver = internal::LoadOnce(internal::cuda_driver, "libcuda.so.1");
  if (!driver.ok()) return DeviceBackend::Refuse(op, driver.status().message());
  if (internal::IsCapturing(*driver, stream)) return;
  const std::shared_ptr<CudaContext> context = CudaContext::Of(*driver, stream);
  if (context == nullptr) {
    return DeviceBackend::Refuse(op,
                                 "the stream has no CUDA context; set the device on this thread");
  }
  const CudaContext::Entry entry(*context);
  if (!entry.ok()) return DeviceBackend::Refuse(op, "the stream's CUDA context is not usable");
  if (DeviceBackend::NeedsIdentity(op)) internal::Identify(*driver, op);
  if (!op.enabled()) return;
  auto work = std::make_unique<StreamWork>(context, stream);
  if (!work->RecordStart()) return DeviceBackend::Refuse(op, "CUDA could not record an event");
  timer_ = op.TimeBlocking();
  work_ = work.release();
} catch (const std::bad_alloc&) {
}

DeviceEvent ScopedTimer::Stop(Outcome outcome) noexcept {
  StreamWork* const open = std::exchange(work_, nullptr);
  if (open == nullptr || open->inherited()) return {};
  std::unique_ptr<StreamWork> work(open);
  if (work->RecordEnd(outcome)) return DeviceBackend::Track(std::move(timer_), std::move(work));
  DeviceBackend::Discard(std::move(timer_));
  return {};
}

}  // namespace cuda
}  // namespace stallmeter
