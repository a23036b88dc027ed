#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <stallmeter/metrics.h>

#include <array>
#include <cmath>
#include <random>

#include "bench/table.h"

namespace stallmeter::bench {
namespace {

prometheus::Registry peer_registry;

// Latencies spread evenly over the decades from 10 microseconds to a second.
const auto kValues = [] {
  std::mt19937 random(1);
  std::array<double, 4096> values = {};
  for (double& value : values)
    value = std::pow(10, std::uniform_real_distribution(-5.0, 0.0)(random));
  return values;
}();

template <typename Record>
void Repeat(benchmark::State& state, std::function<double()> total, const Record& record) {
  const TotalCheck check(state, std::move(total));
  std::size_t i = 0;
  for ([[maybe_unused]] auto _ : state) {
    record(i++);
    benchmark::ClobberMemory();
  }
}

void OurCounter(benchmark::State& state) {
  const Counter counter = CounterFamily("counter_total", "Help.").With();
  Repeat(
      state, [] { return OurTotal("counter_total"); }, [&](std::size_t) { counter.Increment(); });
}

void PeerCounter(benchmark::State& state) {
  static prometheus::Counter counter;
  Repeat(
      state, [] { return counter.Value(); }, [](std::size_t) { counter.Increment(); });
}

void OurHistogram(benchmark::State& state) {
  const Histogram histogram = HistogramFamily("histogram", "Help.", {}, Bounds(24)).With();
  Repeat(
      state, [] { return OurTotal("histogram"); },
      [&](std::size_t i) { histogram.Observe(kValues[i % kValues.size()]); });
}

void PeerHistogram(benchmark::State& state) {
  static prometheus::Histogram histogram(Bounds(24));
  Repeat(
      state, [] { return static_cast<double>(histogram.Collect().histogram.sample_count); },
      [](std::size_t i) { histogram.Observe(kValues[i % kValues.size()]); });
}

// `count` is a power of two.
Row LookUp(const std::string& work, int threads, double target, std::size_t count,
           std::size_t padding) {
  std::vector<std::string> models(count);
  for (std::size_t i = 0; i < count; ++i)
    models[i] = std::string(padding, '-') + "resnet-" + std::to_string(i);
  const std::string name = "lookup_" + std::to_string(count) + "_total";
  const auto ours = [=](benchmark::State& state) {
    const CounterFamily family(name, "Help.", {"model", "outcome"});
    Repeat(
        state, [&] { return OurTotal(name); },
        [&](std::size_t i) {
          family.With({models[i & (count - 1)], "ok"}).Increment();
        });
  };
  auto& family = prometheus::BuildCounter().Name(name).Register(peer_registry);
  const auto total = [&family] {
    double sum = 0;
    for (const auto& collected : family.Collect()) {
      for (const auto& metric : collected.metric) sum += metric.counter.value;
    }
    return sum;
  };
  const auto peer = [=, &family](benchmark::State& state) {
    Repeat(state, total, [&](std::size_t i) {
      family.Add({{"model", models[i & (count - 1)]}, {"outcome", "ok"}}).Increment();
    });
  };
  return {work, threads, target, ours, peer};
}

const bool kAdded = AddRows({
    {"Counter", 1, 2, OurCounter, PeerCounter},
    {"Counter", 2, 8, OurCounter, PeerCounter},
    {"Histogram of 24 bounds", 1, 4, OurHistogram, PeerHistogram},
    {"Histogram of 24 bounds", 2, 25, OurHistogram, PeerHistogram},
    {"Histogram of 24 bounds", 32, 0, OurHistogram, PeerHistogram},
    LookUp("Label look-up and increment", 1, 5, 64, 0),
    LookUp("Label look-up and increment", 2, 0, 64, 0),
    LookUp("Look-up among 1,024 labels of 200 bytes", 1, 0, 1024, 190),
});

}  // namespace
}  // namespace stallmeter::bench
