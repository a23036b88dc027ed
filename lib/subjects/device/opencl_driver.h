#pragma once

// The part of CL/cl.h that we use. A test checks it against that header.

#include <cstddef>
#include <cstdint>

#include "subjects/device/driver_library.h"

struct _cl_command_queue;
struct _cl_device_id;
struct _cl_event;

// F(member, symbol, parameters...). Each returns a cl_int.
#define STALLMETER_OPENCL_INFO std::uint32_t, std::size_t, void*, std::size_t*
#define STALLMETER_OPENCL_FUNCTIONS(F)                                             \
  F(retain_event, clRetainEvent, _cl_event*)                                       \
  F(release_event, clReleaseEvent, _cl_event*)                                     \
  F(wait_for_events, clWaitForEvents, std::uint32_t, _cl_event* const*)            \
  F(event_info, clGetEventInfo, _cl_event*, STALLMETER_OPENCL_INFO)                \
  F(profiling_info, clGetEventProfilingInfo, _cl_event*, STALLMETER_OPENCL_INFO)   \
  F(queue_info, clGetCommandQueueInfo, _cl_command_queue*, STALLMETER_OPENCL_INFO) \
  F(device_info, clGetDeviceInfo, _cl_device_id*, STALLMETER_OPENCL_INFO)

namespace stallmeter::internal {

struct OpenClDriver {
  static constexpr std::int32_t kSuccess = 0;
  // Failures are negative, and earlier states positive.
  static constexpr std::int32_t kComplete = 0;
  enum Info : std::uint32_t {
    kDeviceName = 0x102B,
    kDeviceUuid = 0x106A,
    kQueueDevice = 0x1091,
    kEventQueue = 0x11D0,
    kEventStatus = 0x11D3,
    kQueuedAt = 0x1280,
    kSubmittedAt = 0x1281,
    kStartedAt = 0x1282,
    kEndedAt = 0x1283,
  };

  void FindIn(DriverLibrary& library){STALLMETER_OPENCL_FUNCTIONS(STALLMETER_FIND_FUNCTION)}

  STALLMETER_OPENCL_FUNCTIONS(STALLMETER_DECLARE_FUNCTION)
};

}  // namespace stallmeter::internal
