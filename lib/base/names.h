#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "stallmeter/status.h"

// What Prometheus and our limits allow in a metric, wherever it comes from.
namespace stallmeter::internal {

inline constexpr std::size_t kMaxNameBytes = 255;
inline constexpr std::size_t kMaxTextBytes =
    4096;  // Of a label value, a help text, a config value.
inline constexpr std::size_t kMaxLabels = 32;
inline constexpr std::size_t kMaxBounds = 256;

Status CheckMetricName(std::string_view name);
Status CheckLabelName(std::string_view name);
// Bounds are finite and strictly rising.
Status CheckBounds(std::span<const double> bounds);

}  // namespace stallmeter::internal
