#pragma once

#include <string_view>

namespace stallmeter::internal {

// The values of stallmeter_dropped_total's `reason`.
enum class DropReason {
  kInvalidMetric,
  kInvalidLabels,
  kInvalidValue,
  kSeriesLimit,
  kMisuse,
  kPendingLimit,
  kCallbackFailed,
  kPushFailed,
  kStoreFull,
  kDamagedSlot,
  kConflict,
};

inline constexpr std::string_view kDropReasons[] = {
    "invalid_metric", "invalid_labels", "invalid_value",   "series_limit",
    "misuse",         "pending_limit",  "callback_failed", "push_failed",
    "store_full",     "damaged_slot",   "conflict",
};

inline constexpr char kDroppedName[] = "stallmeter_dropped_total";

}  // namespace stallmeter::internal
