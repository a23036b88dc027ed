#pragma once

// The bridge to prometheus-cpp. It is all inline, so it uses whichever version the host links.

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "stallmeter/collect.h"
#include "stallmeter/registry.h"

namespace stallmeter {
namespace internal {

inline constexpr std::pair<MetricType, prometheus::MetricType> kBridgedTypes[] = {
    {MetricType::kCounter, prometheus::MetricType::Counter},
    {MetricType::kGauge, prometheus::MetricType::Gauge},
    {MetricType::kSummary, prometheus::MetricType::Summary},
    {MetricType::kUntyped, prometheus::MetricType::Untyped},
    {MetricType::kHistogram, prometheus::MetricType::Histogram},
};

// A registry has only counters, gauges and histograms, and a reader looks at the member for its
// type.
inline prometheus::ClientMetric ToPrometheus(const CollectedSeries& series) {
  prometheus::ClientMetric metric;
  for (const auto& [name, value] : series.labels) metric.label.push_back({name, value});
  metric.counter.value = metric.gauge.value = metric.histogram.sample_sum = series.value;
  metric.histogram.sample_count = series.count;
  for (const auto& bucket : series.buckets) {
    metric.histogram.bucket.push_back({bucket.cumulative_count, bucket.upper_bound});
  }
  return metric;
}

inline CollectedSeries FromPrometheus(const prometheus::ClientMetric& metric, MetricType type) {
  CollectedSeries series;
  for (const auto& label : metric.label) series.labels.emplace(label.name, label.value);
  switch (type) {
    case MetricType::kCounter:
      series.value = metric.counter.value;
      break;
    case MetricType::kGauge:
      series.value = metric.gauge.value;
      break;
    case MetricType::kUntyped:
      series.value = metric.untyped.value;
      break;
    case MetricType::kSummary:
      series.value = metric.summary.sample_sum;
      series.count = metric.summary.sample_count;
      for (const auto& q : metric.summary.quantile)
        series.quantiles.push_back({q.quantile, q.value});
      break;
    case MetricType::kHistogram:
      series.value = metric.histogram.sample_sum;
      series.count = metric.histogram.sample_count;
      for (const auto& bucket : metric.histogram.bucket) {
        series.buckets.push_back({bucket.upper_bound, bucket.cumulative_count});
      }
      break;
  }
  return series;
}

inline CollectedFamily FromPrometheus(const prometheus::MetricFamily& family) {
  CollectedFamily result{family.name, family.help, MetricType::kGauge, {}};
  bool is_info = true;  // The one other type, which prometheus-cpp 1.0 cannot name.
  for (const auto& [ours, theirs] : kBridgedTypes) {
    if (theirs != family.type) continue;
    result.type = ours;
    is_info = false;
  }
  if (is_info) result.name += "_info";
  for (const auto& metric : family.metric) {
    result.series.push_back(FromPrometheus(metric, result.type));
    if (is_info) result.series.back().value = 1;
  }
  return result;
}

}  // namespace internal

// A registry as a Collectable, for a host that has its own Exposer or Gateway:
//   auto ours = std::make_shared<stallmeter::Collectable>();  // Keep it: the Exposer does not.
//   exposer.RegisterCollectable(ours);
class Collectable : public prometheus::Collectable {
 public:
  explicit Collectable(const Registry& registry = Registry::Default()) : registry_(registry) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    for (const CollectedFamily& family : stallmeter::Collect(registry_)) {
      prometheus::MetricFamily& result = families.emplace_back();
      result.name = family.name;
      result.help = family.help;
      for (const auto& [ours, theirs] : internal::kBridgedTypes) {
        if (ours == family.type) result.type = theirs;
      }
      for (const auto& series : family.series) {
        result.metric.push_back(internal::ToPrometheus(series));
      }
    }
    return families;
  }

 private:
  Registry registry_;
};

// Adds the host's Collectable to our scrapes and pushes, for as long as the host keeps it alive.
inline void RegisterCollectable(std::weak_ptr<const prometheus::Collectable> collectable,
                                const Registry& registry = Registry::Default()) {
  AddSource(
      [weak = std::move(collectable)]() -> std::optional<std::vector<CollectedFamily>> {
        const auto alive = weak.lock();
        if (!alive) return std::nullopt;
        std::vector<CollectedFamily> families;
        for (const auto& family : alive->Collect()) {
          families.push_back(internal::FromPrometheus(family));
        }
        return families;
      },
      registry);
}

}  // namespace stallmeter
