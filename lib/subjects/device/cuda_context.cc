#include "subjects/device/cuda_context.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "record/guarded.h"
#include "subjects/device/clock_drift.h"
#include "subjects/device/poller.h"

namespace stallmeter::internal {
namespace {

// A float of milliseconds resolves a quarter of a microsecond this far from the reference.
constexpr Nanos kReferenceLife = std::chrono::seconds(2);

struct Contexts {
  Contexts() { Poller::StopAtExit(); }

  PerProcess<Guarded<std::map<CUctx_st*, std::shared_ptr<CudaContext>>>> by_handle;
};

Contexts& AllContexts() {
  static constinit std::atomic<Contexts*> contexts = nullptr;
  if (contexts == nullptr) {
    const SetupLock lock;
    if (contexts == nullptr) contexts = new Contexts;
  }
  return *contexts;
}

}  // namespace

CudaContext::Entry::Entry(const CudaContext& context) : driver_(context.driver_) {
  // A primary context keeps its handle through a reset, and gets a new id. The handle of any other
  // must not be used once it is destroyed, not even for this, so the host waits for its timers
  // first.
  unsigned long long id = 0;
  entered_ = driver_.context_id(context.handle_, &id) == CudaDriver::kSuccess &&
             id == context.id_ && driver_.push_context(context.handle_) == CudaDriver::kSuccess;
  if (entered_) driver_.exchange_capture_mode(&capture_mode_);
}

CudaContext::Entry::~Entry() {
  if (!entered_) return;
  driver_.exchange_capture_mode(&capture_mode_);
  CUctx_st* popped = nullptr;
  driver_.pop_context(&popped);
}

std::shared_ptr<CudaContext> CudaContext::Of(const CudaDriver& driver, CUstream_st* stream) {
  CUctx_st* handle = nullptr;
  unsigned long long id = 0;
  if (driver.stream_context(stream, &handle) != CudaDriver::kSuccess ||
      driver.context_id(handle, &id) != CudaDriver::kSuccess) {
    return nullptr;
  }
  const auto by_handle = AllContexts().by_handle->Lock();
  std::shared_ptr<CudaContext>& context = (*by_handle)[handle];
  if (context == nullptr || context->id_ != id) {
    context = std::make_shared<CudaContext>(driver, handle, id);
  }
  return context;
}

CUevent_st* CudaContext::TakeEvent() {
  CUevent_st* event = nullptr;
  std::unique_lock lock(pool_mutex_);
  if (!pool_.empty()) {
    event = pool_.back();
    pool_.pop_back();
    return event;
  }
  lock.unlock();
  const int code = driver_.create_event(&event, CudaDriver::kTimedEvent);
  return code == CudaDriver::kSuccess ? event : nullptr;
}

void CudaContext::ReturnEvent(CUevent_st* event) noexcept try {
  const std::lock_guard lock(pool_mutex_);
  if (event != nullptr) pool_.push_back(event);
} catch (const std::bad_alloc&) {
}

std::optional<CudaContext::Placed> CudaContext::Place(StreamMark& start, const StreamMark& end) {
  const std::optional<Nanos> length = Between(start.event, end.event);
  if (!length) return std::nullopt;

  const std::lock_guard lock(clock_mutex_);
  // The clock begins as the host's, so that the contexts on one device roughly agree.
  const bool first = reference_ == nullptr;
  const std::optional<Nanos> offset = first ? start.not_before : Between(reference_, start.event);
  if (!offset) return std::nullopt;
  const Span span = {reference_time_ + *offset, reference_time_ + *offset + *length};
  if (first || *offset > kReferenceLife) {
    std::swap(reference_, start.event);
    reference_time_ = span.start;
  }

  least_to_host_ = std::max({least_to_host_ - MostDrift(abs(span.end - estimated_at_)),
                             start.not_before - span.start, end.not_before - span.end});
  estimated_at_ = span.end;
  return Placed{span, span.end + least_to_host_};
}

std::optional<Nanos> CudaContext::Between(CUevent_st* start, CUevent_st* end) const {
  float millis = 0;
  if (driver_.elapsed_millis(&millis, start, end) != CudaDriver::kSuccess) return std::nullopt;
  return Nanos(std::llround(static_cast<double>(millis) * 1e6));
}

}  // namespace stallmeter::internal
