#pragma once

// Needs no CUDA header or library: the driver, of CUDA 12 or later, is opened at run time.

#include <utility>

#include "stallmeter/detail/export.h"
#include "stallmeter/device.h"
#include "stallmeter/device_backend.h"

struct CUstream_st;

namespace stallmeter {
namespace internal {
class StreamWork;
}

namespace cuda {

// Measures the stream's time from its construction to Stop or its end, gaps between launches
// included. It never synchronises. It does nothing on an excluded device, on a stream that is being
// captured into a graph, or without a driver. It may move between threads.
class [[nodiscard]] STALLMETER_EXPORT ScopedTimer {
 public:
  ScopedTimer() = default;
  // `stream` is a cudaStream_t or a CUstream. Null is the legacy default stream, so code that is
  // built with per-thread default streams passes cudaStreamPerThread.
  ScopedTimer(const DeviceOpMetrics& op, CUstream_st* stream) noexcept {
    if (DeviceBackend::Wants(op)) Start(op, stream);
  }
  ScopedTimer(ScopedTimer&& other) noexcept
      : timer_(std::move(other.timer_)), work_(std::exchange(other.work_, nullptr)) {}
  ScopedTimer& operator=(ScopedTimer other) noexcept {
    std::swap(timer_, other.timer_);
    std::swap(work_, other.work_);
    return *this;
  }
  ~ScopedTimer() {
    if (work_ != nullptr) Stop(DeviceBackend::ScopeOutcome(timer_));
  }

  // Only the first call counts. The event ends when the stream gets here. It is empty if nothing
  // was measured, so do not use it in place of synchronising.
  DeviceEvent Stop(Outcome outcome = Outcome::kOk) noexcept;

 private:
  void Start(const DeviceOpMetrics& op, CUstream_st* stream) noexcept;

  DeviceTimer timer_;
  internal::StreamWork* work_ = nullptr;
};

}  // namespace cuda
}  // namespace stallmeter
