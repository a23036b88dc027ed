#pragma once

// Metrics as plain data: for tests, and for exchange with other metrics libraries.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stallmeter/config.h"
#include "stallmeter/detail/export.h"
#include "stallmeter/registry.h"

namespace stallmeter {

enum class MetricType { kCounter, kGauge, kSummary, kUntyped, kHistogram };

struct CollectedSeries {
  struct Bucket {
    double upper_bound = 0;
    std::uint64_t cumulative_count = 0;
  };
  struct Quantile {
    double quantile = 0;
    double value = 0;
  };

  Labels labels;
  double value = 0;                  // Of a histogram or a summary, the sum.
  std::uint64_t count = 0;           // Of a histogram or a summary.
  std::vector<Bucket> buckets = {};  // A source may leave out the last one, +Inf.
  std::vector<Quantile> quantiles = {};
};

struct CollectedFamily {
  std::string name;
  std::string help;
  MetricType type = MetricType::kUntyped;
  std::vector<CollectedSeries> series;
};

// What the registry holds now, from all of its processes, without `process_*` or added sources.
STALLMETER_EXPORT std::vector<CollectedFamily> Collect(
    const Registry& registry = Registry::Default());

// Returns more metrics for a scrape, or nothing once it is to be forgotten.
using MetricSource = std::function<std::optional<std::vector<CollectedFamily>>()>;

// Adds `source` to this process's scrapes and pushes, which call it one at a time. Equal families
// merge. If it throws or returns invalid metrics, only its own are lost.
STALLMETER_EXPORT void AddSource(MetricSource source,
                                 const Registry& registry = Registry::Default());

}  // namespace stallmeter
