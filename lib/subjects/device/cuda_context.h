#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "subjects/device/cuda_driver.h"
#include "subjects/device/span_union.h"

namespace stallmeter::internal {

// An event that was recorded on a stream.
struct StreamMark {
  CUevent_st* event = nullptr;
  Nanos not_before{0};  // A host time at which the stream had not yet reached it.
};

// Our share of one of the host's contexts: a pool of events, and a clock made of them. The events
// are never destroyed; they go with the context. Safe on any thread.
class CudaContext {
 public:
  // Makes the context current while it lives, and keeps this thread's calls from breaking another
  // thread's graph capture. It leaves the thread as it found it.
  class Entry {
   public:
    explicit Entry(const CudaContext& context);
    ~Entry();
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    // False if the context has been reset, which destroys its events.
    bool ok() const { return entered_; }

   private:
    const CudaDriver& driver_;
    bool entered_ = false;
    int capture_mode_ = CudaDriver::kRelaxedCaptureMode;
  };

  struct Placed {
    Span span;        // On the context's clock.
    Nanos least_end;  // The earliest host time at which it can have ended.
  };

  // The stream's context, which for a default stream is the thread's. Null if there is none.
  static std::shared_ptr<CudaContext> Of(const CudaDriver& driver, CUstream_st* stream);
  CudaContext(const CudaDriver& driver, CUctx_st* handle, unsigned long long id)
      : driver_(driver), handle_(handle), id_(id) {}

  const CudaDriver& driver() const { return driver_; }

  // These two need an Entry. Null if the driver has no more.
  CUevent_st* TakeEvent();
  // For marks that the stream has passed. It may swap the start's event for another, or for null.
  std::optional<Placed> Place(StreamMark& start, const StreamMark& end);

  void ReturnEvent(CUevent_st* event) noexcept;

 private:
  std::optional<Nanos> Between(CUevent_st* start, CUevent_st* end) const;

  const CudaDriver& driver_;
  CUctx_st* const handle_;
  const unsigned long long id_;

  std::mutex pool_mutex_;  // Guards the pool.
  std::vector<CUevent_st*> pool_;

  // CUDA gives only float milliseconds between two events, so times are taken from a recent one.
  std::mutex clock_mutex_;  // Guards the rest.
  CUevent_st* reference_ = nullptr;
  Nanos reference_time_{0};
  Nanos least_to_host_{0};  // The host's clock is at least this far ahead.
  Nanos estimated_at_{0};
};

}  // namespace stallmeter::internal
