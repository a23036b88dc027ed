#include "record/series_set.h"

namespace stallmeter::internal {

SeriesSet::SeriesSet(RegistryState& registry, const std::vector<Label>& labels)
    : registry_(registry) {
  for (const auto& [name, value] : labels) {
    names_.emplace_back(name);
    values_.emplace_back(value);
  }
}

Series& SeriesSet::Declare(Definition definition, MoreLabels more) {
  std::vector<std::string> names = names_;
  std::vector<std::string_view> values(values_.begin(), values_.end());
  for (const auto& [name, value] : more) {
    names.emplace_back(name);
    values.push_back(value);
  }
  const auto family = registry_.Declare(std::move(definition), std::move(names));
  Series& series = family.ok() ? (*family)->With(values) : Series::Refused(family.status());

  const SetupLock lock;
  if (status_.ok()) status_ = series.status();
  if (!series.refused()) series_.emplace_back(&series)->SetWithdrawn(!shown_);
  return series;
}

Counter SeriesSet::Add(const CounterMetric& metric, MoreLabels more) {
  return Declare(metric.definition(), more).AsCounter();
}

SecondsCounter SeriesSet::Add(const SecondsMetric& metric, MoreLabels more) {
  return SecondsCounter(Declare(metric.definition(), more));
}

GaugeShare& SeriesSet::Add(const GaugeMetric& metric, MoreLabels more) {
  return Own(Declare(metric.definition(), more));
}

GaugeShare& SeriesSet::Add(const AgeMetric& metric, MoreLabels more) {
  return Own(Declare(metric.definition(), more));
}

DurationHistogram SeriesSet::Add(const HistogramMetric& metric, MoreLabels more) {
  Definition definition = metric.definition();
  definition.bounds = DefaultBounds();
  return DurationHistogram(Declare(std::move(definition), more));
}

Histogram SeriesSet::AddWithBounds(const HistogramMetric& metric, std::vector<double> bounds) {
  Definition definition = metric.definition();
  definition.bounds = std::move(bounds);
  return Histogram(&Declare(std::move(definition), {}));
}

GaugeShare& SeriesSet::Own(Series& series) {
  const SetupLock lock;
  GaugeShare& share = gauges_.emplace_back(series);
  share.SetShown(shown_);
  return share;
}

void SeriesSet::SetShown(bool shown) {
  const SetupLock lock;
  if (std::exchange(shown_, shown) == shown) return;
  for (Series* series : series_) series->SetWithdrawn(!shown);
  for (GaugeShare& share : gauges_) share.SetShown(shown);
}

Status SeriesSet::status() const {
  const SetupLock lock;
  return status_;
}

}  // namespace stallmeter::internal
