#pragma once

#include "record/metric.h"

namespace stallmeter::internal::pipeline_metrics {

inline constexpr char kPipelineLabel[] = "pipeline";
inline constexpr char kIdLabel[] = "op_id";
inline constexpr char kTypeLabel[] = "op_type";
inline constexpr char kParentLabel[] = "parent_id";
inline constexpr char kStateLabel[] = "state";

inline constexpr GaugeMetric kInfo = {
    "stallmeter_op_info", "An op, and the one that takes its output; none for the root.",
    GaugeMerge::kMax};
inline constexpr GaugeMetric kWorkers = {"stallmeter_op_workers", "Workers that an op has."};
inline constexpr SecondsMetric kBusy = {"stallmeter_op_busy_seconds_total",
                                        "Time that an op's workers spent working."};
inline constexpr CounterMetric kItems = {"stallmeter_op_items_total", "Items that an op finished."};
inline constexpr SecondsMetric kState = {
    "stallmeter_op_state_seconds_total",
    "Time that an op was blocked (output full), else starved (an input empty), else free."};
inline constexpr GaugeMetric kCapacity = {"stallmeter_connector_capacity",
                                          "Items that an op's output queue can hold."};
inline constexpr GaugeMetric kSize = {"stallmeter_connector_size",
                                      "Items in an op's output queue at the last sample."};
inline constexpr CounterMetric kOccupancy = {
    "stallmeter_connector_occupancy_seconds_total",
    "The size of an op's output queue, integrated over time."};

// The types of ops 0 and 1 in the pipeline that a watched DataLoader gets.
inline constexpr const char* kLoaderOps[] = {"DataLoader", "Consumer"};

}  // namespace stallmeter::internal::pipeline_metrics
