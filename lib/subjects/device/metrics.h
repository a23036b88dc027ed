#pragma once

#include "record/metric.h"

namespace stallmeter::internal::device_metrics {

inline constexpr char kDeviceLabel[] = "device";
inline constexpr char kOpLabel[] = "op";
inline constexpr char kOutcomeLabel[] = "outcome";
inline constexpr char kSubjectLabel[] = "subject";

inline constexpr CounterMetric kEvents = {"stallmeter_device_events_total",
                                          "Events that have ended."};
inline constexpr GaugeMetric kPending = {"stallmeter_device_events_pending",
                                         "Events begun and not ended."};
inline constexpr HistogramMetric kEventDuration = {
    "stallmeter_device_event_duration_seconds",
    "Time that events spent in each profiling interval."};
inline constexpr SecondsMetric kBusy = {"stallmeter_device_busy_seconds_total",
                                        "Time with at least one event executing on the device.",
                                        GaugeMerge::kPerProcess};
inline constexpr SecondsMetric kSubjectBusy = {
    "stallmeter_device_subject_busy_seconds_total",
    "A device's busy time with the events of one model, or of one loop's thread.",
    GaugeMerge::kPerProcess};
inline constexpr GaugeMetric kInfo = {"stallmeter_device_info",
                                      "The device's name and UUID, as its driver gives them.",
                                      GaugeMerge::kMax};
inline constexpr CounterMetric kStreamTimers = {"stallmeter_device_stream_timers_total",
                                                "Stream timers that have ended."};
inline constexpr CounterMetric kOutlastingTimers = {
    "stallmeter_device_stream_timers_outlasting_total",
    "Stream timers whose work went on after their scope."};

}  // namespace stallmeter::internal::device_metrics
