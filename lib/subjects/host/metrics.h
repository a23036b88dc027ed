#pragma once

#include <chrono>

#include "record/metric.h"

namespace stallmeter::internal::host_metrics {

inline constexpr char kLoopLabel[] = "loop";

inline constexpr GaugeMetric kLoopIdle = {
    "stallmeter_loop_idle_seconds",
    "How long a loop's thread has lived with no CPU time and no I/O.", GaugeMerge::kPerProcess};
inline constexpr GaugeMetric kHelpersIdle = {
    "stallmeter_host_idle_seconds",
    "How long a process and its children have been idle, while one of its loops is.",
    GaugeMerge::kPerProcess};
inline constexpr AgeMetric kHeartbeatAge = {"stallmeter_host_heartbeat_age_seconds",
                                            "Time since the process was last seen to run.",
                                            GaugeMerge::kPerProcess};
inline constexpr SecondsMetric kFrozen = {"stallmeter_host_frozen_seconds_total",
                                          "Time in which the process was stopped, as by SIGSTOP.",
                                          GaugeMerge::kPerProcess};
inline constexpr GaugeMetric kInteractive = {
    "stallmeter_host_interactive", "1 if the process is an interactive session.", GaugeMerge::kMax};
inline constexpr GaugeMetric kTraining = {
    "stallmeter_training",
    "1 while the job says that epochs remain, and 0 once it has said that training ended.",
    GaugeMerge::kMax};

inline constexpr std::chrono::milliseconds kHeartbeatInterval(200);
// A process whose heartbeat is older than this is frozen.
inline constexpr std::chrono::milliseconds kHeartbeatOverdue(600);

}  // namespace stallmeter::internal::host_metrics
