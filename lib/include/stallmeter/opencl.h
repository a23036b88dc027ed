#pragma once

// Needs no OpenCL header or library: the ICD loader is opened at run time.

#include "stallmeter/detail/export.h"
#include "stallmeter/device.h"

struct _cl_event;

namespace stallmeter::opencl {

// Follows an enqueued command, given its cl_event, without flushing or waiting. It holds a
// reference of its own until the command ends, so the caller may release `event` at once. Times
// need a queue with CL_QUEUE_PROFILING_ENABLE; without it only outcomes are counted.
STALLMETER_EXPORT DeviceEvent Track(const DeviceOpMetrics& op, _cl_event* event) noexcept;

}  // namespace stallmeter::opencl
