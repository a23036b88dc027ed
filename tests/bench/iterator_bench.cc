#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <stallmeter/iterator.h>

#include <chrono>
#include <mutex>

#include "bench/table.h"

namespace stallmeter::bench {
namespace {

constexpr int kBytes = 4096;

struct PeerSeries {
  prometheus::Histogram duration{Bounds()};
  prometheus::Histogram gap{Bounds()};
  prometheus::Counter bytes;
  prometheus::Counter busy;
  prometheus::Counter lifetime;
} peer_series;

// What TensorFlow's collector does for a call, on prometheus-cpp.
class PeerIterator {
 public:
  using Time = std::chrono::steady_clock::time_point;

  Time Start() {
    const Time now = std::chrono::steady_clock::now();
    const std::lock_guard lock(mutex_);
    if (last_stop_ == Time()) last_stop_ = now;
    if (active_++ == 0) {
      busy_since_ = now;
      peer_series.gap.Observe(Seconds(last_stop_, now));
    }
    return now;
  }

  void Stop(Time start, int bytes) {
    const Time now = std::chrono::steady_clock::now();
    peer_series.duration.Observe(Seconds(start, now));
    peer_series.bytes.Increment(bytes);
    const std::lock_guard lock(mutex_);
    peer_series.lifetime.Increment(Seconds(last_stop_, now));
    last_stop_ = std::max(last_stop_, now);
    if (--active_ == 0) peer_series.busy.Increment(Seconds(busy_since_, last_stop_));
  }

 private:
  static double Seconds(Time from, Time to) {
    return std::max(std::chrono::duration<double>(to - from).count(), 0.0);
  }

  std::mutex mutex_;  // Guards the rest.
  int active_ = 0;
  Time busy_since_;
  Time last_stop_;
};

void Fetch(benchmark::State& state, const IteratorMetrics& iterator) {
  const TotalCheck check(
      state, [] { return OurTotal("stallmeter_iterator_fetched_bytes_total"); }, kBytes);
  for ([[maybe_unused]] auto _ : state) iterator.RecordStart().RecordStop(kBytes);
}

void Fetch(benchmark::State& state, PeerIterator& iterator) {
  const TotalCheck check(
      state, [] { return peer_series.bytes.Value(); }, kBytes);
  for ([[maybe_unused]] auto _ : state) iterator.Stop(iterator.Start(), kBytes);
}

void OursShared(benchmark::State& state) {
  static const IteratorMetrics iterator("train");
  Fetch(state, iterator);
}

void PeerShared(benchmark::State& state) {
  static PeerIterator iterator;
  Fetch(state, iterator);
}

void OursEach(benchmark::State& state) { Fetch(state, IteratorMetrics("train")); }

void PeerEach(benchmark::State& state) {
  PeerIterator iterator;
  Fetch(state, iterator);
}

const bool kAdded = AddRows({
    {"GetNext start and stop", 1, 2.3, OursShared, PeerShared},
    {"GetNext on one iterator", 2, 4, OursShared, PeerShared},
    {"GetNext on one iterator", 32, 0, OursShared, PeerShared},
    {"GetNext on an iterator each", 2, 20, OursEach, PeerEach},
});

}  // namespace
}  // namespace stallmeter::bench
