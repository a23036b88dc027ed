#pragma once

// The part of cuda.h that we use. A test checks it against that header.

#include "subjects/device/driver_library.h"

struct CUctx_st;
struct CUevent_st;
struct CUstream_st;

// F(member, symbol, parameters...). Each returns a CUresult. None makes a context or synchronises.
#define STALLMETER_CUDA_FUNCTIONS(F)                                     \
  F(is_capturing, cuStreamIsCapturing, CUstream_st*, int*)               \
  F(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int*)      \
  F(stream_context, cuStreamGetCtx, CUstream_st*, CUctx_st**)            \
  F(context_id, cuCtxGetId, CUctx_st*, unsigned long long*)              \
  F(push_context, cuCtxPushCurrent_v2, CUctx_st*)                        \
  F(pop_context, cuCtxPopCurrent_v2, CUctx_st**)                         \
  F(current_device, cuCtxGetDevice, int*)                                \
  F(device_name, cuDeviceGetName, char*, int, int)                       \
  F(device_uuid, cuDeviceGetUuid_v2, ::stallmeter::internal::Uuid*, int) \
  F(create_event, cuEventCreate, CUevent_st**, unsigned)                 \
  F(record_event, cuEventRecord, CUevent_st*, CUstream_st*)              \
  F(query_event, cuEventQuery, CUevent_st*)                              \
  F(elapsed_millis, cuEventElapsedTime, float*, CUevent_st*, CUevent_st*)

namespace stallmeter::internal {

struct CudaDriver {
  enum Code {
    kSuccess = 0,
    kDeinitialized = 4,
    kNotReady = 600,
    kCaptureImplicit = 906,
  };
  static constexpr int kNotCapturing = 0;
  static constexpr int kRelaxedCaptureMode = 2;
  static constexpr unsigned kTimedEvent = 0;
  static constexpr std::uintptr_t kLegacyStream = 1;
  static constexpr std::uintptr_t kPerThreadStream = 2;

  void FindIn(DriverLibrary& library){STALLMETER_CUDA_FUNCTIONS(STALLMETER_FIND_FUNCTION)}

  STALLMETER_CUDA_FUNCTIONS(STALLMETER_DECLARE_FUNCTION)
};

// Null until the first timer loads the driver. A test may put a driver of its own here.
extern std::atomic<const Result<CudaDriver>*> cuda_driver;

}  // namespace stallmeter::internal
