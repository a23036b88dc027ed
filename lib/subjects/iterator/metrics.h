#pragma once

#include "record/metric.h"

namespace stallmeter::internal::iterator_metrics {

inline constexpr char kIteratorLabel[] = "iterator";
inline constexpr char kDeviceLabel[] = "device";

inline constexpr HistogramMetric kDuration = {"stallmeter_iterator_get_next_duration_seconds",
                                              "Time that GetNext calls took."};
inline constexpr HistogramMetric kGap = {"stallmeter_iterator_gap_seconds",
                                         "Time with no call open before each call."};
inline constexpr SecondsMetric kBusy = {"stallmeter_iterator_busy_seconds_total",
                                        "Time with at least one call open."};
inline constexpr SecondsMetric kLifetime = {"stallmeter_iterator_lifetime_seconds_total",
                                            "Time from the first start to the latest stop.",
                                            GaugeMerge::kSum, kBusy.name};
inline constexpr SecondsMetric kFirstCall = {"stallmeter_iterator_first_call_seconds_total",
                                             "Time in the first call of each epoch."};
inline constexpr CounterMetric kFetchedBytes = {"stallmeter_iterator_fetched_bytes_total",
                                                "Bytes that calls returned."};
inline constexpr CounterMetric kErrors = {"stallmeter_iterator_errors_total", "Calls that failed."};
inline constexpr CounterMetric kEpochs = {"stallmeter_iterator_epochs_total",
                                          "Epochs that have ended."};
inline constexpr GaugeMetric kActiveCalls = {"stallmeter_iterator_active_calls",
                                             "GetNext calls in progress."};
inline constexpr AgeMetric kOldestCallAge = {"stallmeter_iterator_oldest_call_age_seconds",
                                             "Age of the oldest call in progress, or 0."};
inline constexpr GaugeMetric kOpenEpochs = {"stallmeter_iterator_open_epochs",
                                            "Epochs begun and not ended."};
inline constexpr GaugeMetric kEpochScopes = {
    "stallmeter_iterator_epoch_scopes", "Loops that will end their epoch however they are left."};
inline constexpr AgeMetric kLastStopAge = {
    "stallmeter_iterator_last_stop_age_seconds",
    "Time since a call stopped or the epoch began, whichever is later; 0 outside an epoch."};
inline constexpr GaugeMetric kLoop = {"stallmeter_iterator_loop",
                                      "The number of the loop that began its latest epoch.",
                                      GaugeMerge::kPerProcess};
inline constexpr GaugeMetric kNested = {"stallmeter_iterator_nested",
                                        "1 if that epoch began inside another iterator's call.",
                                        GaugeMerge::kMax};

}  // namespace stallmeter::internal::iterator_metrics
