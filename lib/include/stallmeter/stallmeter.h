#pragma once

// The whole API, except for the headers that need another library's: prometheus.h, opencl.h,
// cuda.h.

#include "stallmeter/collect.h"
#include "stallmeter/config.h"
#include "stallmeter/iterator.h"
#include "stallmeter/log.h"
#include "stallmeter/metrics.h"
#include "stallmeter/push.h"
#include "stallmeter/registry.h"
#include "stallmeter/server.h"
#include "stallmeter/status.h"
