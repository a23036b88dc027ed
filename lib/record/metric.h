#pragma once

#include "store/definition.h"

namespace stallmeter::internal {

// One of our own metrics. A subject declares each once, for its instrument and its evidence.
template <Kind kKind>
struct Metric {
  const char* name;
  const char* help;
  GaugeMerge merge = kKind == Kind::kAge ? GaugeMerge::kMax : GaugeMerge::kSum;
  const char* includes = "";  // As in Definition, like the next.
  double room = 1;

  Definition definition() const { return {name, help, kKind, merge, {}, includes, room}; }
};

using CounterMetric = Metric<Kind::kCounter>;
using SecondsMetric = Metric<Kind::kSeconds>;
using GaugeMetric = Metric<Kind::kGauge>;
using AgeMetric = Metric<Kind::kAge>;
using HistogramMetric = Metric<Kind::kHistogram>;

}  // namespace stallmeter::internal
