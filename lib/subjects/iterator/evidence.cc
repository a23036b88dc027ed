#include "subjects/iterator/evidence.h"

#include "subjects/iterator/metrics.h"
#include "subjects/readings.h"

namespace stallmeter::internal {
namespace {

using namespace iterator_metrics;
using Reading = IteratorEvidence::Reading;
using Totals = IteratorEvidence::Totals;

// How long its open work has waited for progress at most.
double OpenAge(const Reading& reading) {
  if (reading.open_epochs > 0) {
    return reading.open_calls > 0 ? std::min(reading.oldest_call_age, reading.last_stop_age)
                                  : reading.last_stop_age;
  }
  return reading.oldest_call_age > 0 ? reading.oldest_call_age : kForever;
}

void AdjustTotals(IteratorEvidence& iterator, Reading& next) {
  Totals& totals = next.totals;
  if (totals.calls == 0) {
    totals = {.abandoned_epochs = totals.abandoned_epochs};
    return;
  }
  if (iterator.now.totals.calls == 0) {
    const double epochs = std::max(totals.epochs + next.open_epochs, 1.0);
    iterator.start_up_seconds =
        totals.first_call_seconds * std::min(iterator.most_open_epochs / epochs, 1.0);
  }
  if (const double age = OpenAge(next); next.open_calls > 0 && age != kForever) {
    totals.busy_seconds += age;
  }
  for (double* seconds : {&totals.busy_seconds, &totals.call_seconds, &totals.lifetime_seconds,
                          &totals.first_call_seconds}) {
    *seconds = std::max(*seconds - iterator.start_up_seconds, 0.0);
  }
}

void CountSteps(IteratorEvidence& iterator, const Interval& interval) {
  const bool stopped = iterator.added.calls > 0;
  if (stopped || iterator.in_epoch()) iterator.step_at_most += interval.active();
  if (!stopped) return;
  iterator.stepping_seconds +=
      std::min(iterator.added.lifetime_seconds, iterator.step_at_most * iterator.most_open_epochs);
  iterator.step_at_most = interval.active();
}

void UpdateQuiet(IteratorEvidence& iterator, const Interval& interval) {
  const bool stopped = iterator.added.calls > 0;
  const double age = OpenAge(iterator.now);
  const double carried = NextQuiet(iterator.quiet_at_least, stopped, interval);
  const double unpaused_age = std::max(age - interval.paused, 0.0);
  if (stopped) {
    iterator.quiet_at_least = age == kForever ? 0 : std::min(unpaused_age, carried);
  } else {
    iterator.quiet_at_least = std::min(carried, carried == kForever ? unpaused_age : age);
  }
  iterator.longest_quiet =
      UnpausedAge(iterator.longest_quiet, iterator.now.last_stop_age, interval);
  iterator.quiet_at_most = NextQuiet(iterator.quiet_at_most, stopped, interval);
}

}  // namespace

IteratorEvidence::Key IteratorEvidence::Key::Of(const LabelSet& labels) {
  return {std::string(labels.Get(kIteratorLabel)), std::string(labels.Get(kDeviceLabel))};
}

void IteratorEvidence::Read(Readings<IteratorEvidence>& readings) {
  readings.Each(kDuration, [](Reading& iterator, const Sample& calls) {
    iterator.totals.calls += CountOf(calls);
    iterator.totals.call_seconds += calls.value;
  });
  readings.Each(kGap,
                [](Reading& iterator, const Sample& gaps) { iterator.gaps = gaps.distribution; });
  readings.AddTotal(kErrors, &Totals::errors);
  readings.AddTotal(kBusy, &Totals::busy_seconds);
  readings.AddTotal(kLifetime, &Totals::lifetime_seconds);
  readings.AddTotal(kFirstCall, &Totals::first_call_seconds);
  readings.AddTotal(kEpochs, &Totals::epochs);
  readings.EachAbandoned(kOpenEpochs, [](Reading& iterator, const Sample& epochs) {
    iterator.totals.abandoned_epochs += epochs.value;
  });
  readings.Each(kActiveCalls, [](Reading& iterator, const Sample& calls) {
    iterator.alive = true;
    iterator.open_calls += calls.value;
  });
  readings.Add(kOldestCallAge, &Reading::oldest_call_age);
  readings.Add(kOpenEpochs, &Reading::open_epochs);
  readings.Add(kEpochScopes, &Reading::epoch_scopes);
  readings.Add(kLastStopAge, &Reading::last_stop_age);
  readings.Add(kNested, &Reading::nested);
  readings.Each(kLoop, "process",
                [](Reading& iterator, const Sample& loop, std::string_view process) {
                  const auto number = static_cast<int>(std::clamp(loop.value, 0.0, 1e9));
                  if (number > 0)
                    iterator.loops.push_back({ParseNumber<int>(process).value_or(0), number});
                });
}

void IteratorEvidence::Advance(Reading next, const Interval& interval) {
  most_open_epochs = std::max(most_open_epochs, next.open_epochs);
  AdjustTotals(*this, next);
  added = Rise(now.totals, next.totals);
  if (next.open_epochs == 0) calls_before_epoch = next.totals.calls;
  if (!next.loops.empty()) {
    loops = next.loops;
    nested = next.nested > 0;
  }
  now = std::move(next);
  now.gaps = nullptr;

  added.call_seconds = calls_thawed.Without(added.call_seconds, interval);
  added.busy_seconds = std::min(FreezeFilter().Without(added.busy_seconds, interval),
                                interval.active() * most_open_epochs);
  seconds_since_abandoned =
      added.abandoned_epochs > 0 ? 0 : seconds_since_abandoned + interval.elapsed;
  CountSteps(*this, interval);
  UpdateQuiet(*this, interval);
}

}  // namespace stallmeter::internal
