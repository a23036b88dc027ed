#pragma once

#include "record/metric.h"

namespace stallmeter::internal::pause_metrics {

inline constexpr CounterMetric kPauses = {"stallmeter_pauses_total", "Pauses that have ended."};
inline constexpr SecondsMetric kSeconds = {"stallmeter_paused_seconds_total",
                                           "Time in pauses that have ended."};
inline constexpr AgeMetric kAge = {"stallmeter_pause_age_seconds",
                                   "Age of the pause in progress, or 0."};

}  // namespace stallmeter::internal::pause_metrics
