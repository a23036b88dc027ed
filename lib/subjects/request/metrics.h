#pragma once

#include "record/metric.h"

namespace stallmeter::internal::request_metrics {

inline constexpr char kModelLabel[] = "model";
inline constexpr char kVersionLabel[] = "version";
inline constexpr char kOutcomeLabel[] = "outcome";
inline constexpr char kStateLabel[] = "state";
inline constexpr char kQueued[] = "queued";
inline constexpr char kRunning[] = "running";

// The series limit has room for one model in four series, whatever the number of outcomes.
inline constexpr CounterMetric kRequests = {
    "stallmeter_requests_total", "Requests that have finished.", GaugeMerge::kSum, "", 6.0 / 4};
inline constexpr HistogramMetric kDuration = {"stallmeter_request_duration_seconds",
                                              "Time from arrival to finish, the queue included.",
                                              GaugeMerge::kSum, "", 5.0 / 4};

inline constexpr HistogramMetric kQueueDuration = {
    "stallmeter_request_queue_duration_seconds",
    "Time from arrival to start, or to giving up if sooner."};
inline constexpr SecondsMetric kRunTime = {
    "stallmeter_request_run_seconds_total",
    "Time from start to finish of requests that ended as ok or error."};
inline constexpr HistogramMetric kDeviceRuntime = {
    "stallmeter_request_device_runtime_seconds",
    "A request's device time, added over its partitions."};
inline constexpr HistogramMetric kFirstOutput = {"stallmeter_request_first_output_seconds",
                                                 "Time from arrival to the first streamed output."};
inline constexpr HistogramMetric kOutputInterval = {"stallmeter_request_output_interval_seconds",
                                                    "Time between a request's streamed outputs."};
inline constexpr CounterMetric kOutputItems = {"stallmeter_request_output_items_total",
                                               "Items of streamed output."};
inline constexpr CounterMetric kInputBytes = {"stallmeter_request_input_bytes_total",
                                              "Bytes that requests took in."};
inline constexpr CounterMetric kOutputBytes = {"stallmeter_request_output_bytes_total",
                                               "Bytes that requests gave out."};
inline constexpr GaugeMetric kActive = {"stallmeter_requests_active",
                                        "Requests received and not finished."};
inline constexpr AgeMetric kOldestAge = {"stallmeter_request_oldest_age_seconds",
                                         "Age of the oldest request that has not finished, or 0."};
inline constexpr AgeMetric kLongestSilence = {
    "stallmeter_request_longest_silence_seconds",
    "The longest that an open request has now gone without progress, or 0."};
inline constexpr HistogramMetric kBatchSize = {"stallmeter_batch_size",
                                               "Requests in a batch, without its padding."};
inline constexpr CounterMetric kBatchPadding = {"stallmeter_batch_padding_total",
                                                "Places in batches that held no request."};

}  // namespace stallmeter::internal::request_metrics
