// Reads TensorFlow's own counters, which have no Python reader. It is built against the installed
// TensorFlow when the test runs.

#include "xla/tsl/lib/monitoring/collection_registry.h"

// A counter's value, or a histogram's count.
extern "C" double ReadCounter(const char* name) {
  const auto metrics = tsl::monitoring::CollectionRegistry::Default()->CollectMetrics({});
  double total = 0;
  for (const auto& point : metrics->point_set_map.at(name)->points) {
    const bool histogram = point->value_type == tsl::monitoring::ValueType::kHistogram;
    total += histogram ? point->histogram_value.num() : point->int64_value;
  }
  return total;
}
