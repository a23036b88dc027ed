#pragma once

#include <initializer_list>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "record/lazy.h"
#include "record/metric.h"
#include "record/registry_state.h"
#include "store/labels.h"

namespace stallmeter::internal {

// A counter of time, exact to the nanosecond and exported in seconds.
class SecondsCounter {
 public:
  SecondsCounter() = default;
  explicit SecondsCounter(Series& series) : series_(&series), id_(series.id()) {}
  // A caller with several to add finds its lane once, which in a shared library is a call.
  void Add(Nanos span, const Lane& lane = *current_lane) const noexcept {
    if (Word* const cells = lane.FindCounter(id_)) [[likely]] {
      AddToOwnWord(cells[kCounterWhole], span.count());
    } else if (series_ != nullptr) {
      series_->IncrementUnbound(span.count(), 0);
    }
  }

 private:
  Series* series_ = nullptr;
  std::uint32_t id_ = 0;
};

// A histogram of times, exported in seconds. Unlike Histogram, it inlines.
class DurationHistogram {
 public:
  explicit DurationHistogram(Series& series)
      : series_(&series), nanos_(&Axis::Of(series.axis().bounds(), std::nano::den)) {}
  void Observe(Nanos span, const Lane& lane = *current_lane) const noexcept {
    series_->Observe(lane, nanos_->Cell(static_cast<double>(span.count())), ToSeconds(span));
  }
  void Observe(Nanos span, const Exemplar& exemplar, Nanos now) const noexcept {
    Observe(span);
    series_->Exemplify(ToSeconds(span), exemplar, now);
  }

 private:
  Series* series_;
  const Axis* nanos_;
};

// Where an instrument declares its series, which share its labels. Its gauges go with it. A refused
// series records nothing, and status() has the first reason. Safe on any thread.
class SeriesSet {
 public:
  using MoreLabels = std::initializer_list<Label>;

  SeriesSet(RegistryState& registry, const std::vector<Label>& labels);

  Counter Add(const CounterMetric& metric, MoreLabels more = {});
  SecondsCounter Add(const SecondsMetric& metric, MoreLabels more = {});
  GaugeShare& Add(const GaugeMetric& metric, MoreLabels more = {});
  GaugeShare& Add(const AgeMetric& metric, MoreLabels more = {});
  DurationHistogram Add(const HistogramMetric& metric, MoreLabels more = {});
  Histogram AddWithBounds(const HistogramMetric& metric, std::vector<double> bounds);

  // For a filter. While hidden, its gauges are left out of scrapes, and so is each counter or
  // histogram in which nothing has been recorded.
  void SetShown(bool shown);
  Status status() const;

 private:
  Series& Declare(Definition definition, MoreLabels more);
  GaugeShare& Own(Series& series);

  RegistryState& registry_;
  std::vector<std::string> names_;
  std::vector<std::string> values_;
  // Guarded by the SetupLock.
  std::vector<Series*> series_;
  std::list<GaugeShare> gauges_;
  bool shown_ = true;
  Status status_;
};

// A gauge that is exported only once it has been needed. Safe on any thread.
class LazyGauge {
 public:
  LazyGauge(SeriesSet& series, const GaugeMetric& metric) : series_(series), metric_(metric) {}

  void Set(double value) noexcept {
    Made* const made = value == 0 ? made_.get() : made_.GetOrMake(series_, metric_);
    if (made != nullptr) made->gauge.Set(value);
  }

 private:
  struct Made {
    Made(SeriesSet& series, const GaugeMetric& metric) : gauge(series.Add(metric)) {}
    GaugeShare& gauge;
  };

  SeriesSet& series_;
  const GaugeMetric& metric_;
  Lazy<Made> made_;
};

}  // namespace stallmeter::internal
