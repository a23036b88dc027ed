#pragma once

// The whole API, except for the headers that need another library's: prometheus.h, opencl.h,
// cuda.h.

#include "stallmeter/collect.h"
#include "stallmeter/config.h"
#include "stallmeter/device.h"
#include "stallmeter/device_backend.h"
#include "stallmeter/diagnosis.h"
#include "stallmeter/iterator.h"
#include "stallmeter/log.h"
#include "stallmeter/metrics.h"
#include "stallmeter/phases.h"
#include "stallmeter/pipeline.h"
#include "stallmeter/push.h"
#include "stallmeter/registry.h"
#include "stallmeter/request.h"
#include "stallmeter/server.h"
#include "stallmeter/status.h"
