#include "record/series_set.h"

namespace stallmeter::internal {

SeriesSet::SeriesSet(RegistryState& registry, const std::vector<Label>& labels)
    : registry_(registry) {
  for (const auto& [name, value] : labels) {
    names_.emplace_back(name);
    values_.emplace_back(value);
  }
}

Series& SeriesSet::Add(Definition definition, MoreLabels more) {
  definition.name.insert(0, "stallmeter_");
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

Counter SeriesSet::AddCounter(const char* name, const char* help, MoreLabels more) {
  return Add({name, help, Kind::kCounter}, more).AsCounter();
}

SecondsCounter SeriesSet::AddSeconds(const char* name, const char* help, MoreLabels more) {
  return SecondsCounter(Add({name, help, Kind::kSeconds}, more));
}

DurationHistogram SeriesSet::AddDurations(const char* name, const char* help, MoreLabels more) {
  return DurationHistogram(
      Add({name, help, Kind::kHistogram, GaugeMerge::kSum, DefaultBounds()}, more));
}

GaugeShare& SeriesSet::AddGauge(const char* name, const char* help, GaugeMerge merge,
                                MoreLabels more) {
  return Own(Add({name, help, Kind::kGauge, merge}, more));
}

GaugeShare& SeriesSet::AddAge(const char* name, const char* help, MoreLabels more) {
  return Own(Add({name, help, Kind::kAge, GaugeMerge::kMax}, more));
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
