#include "subjects/request/evidence.h"

#include "subjects/readings.h"
#include "subjects/request/metrics.h"
#include "subjects/request/outcome.h"

namespace stallmeter::internal {
namespace {

using namespace request_metrics;
using Reading = ModelEvidence::Reading;
using Totals = ModelEvidence::Totals;

// In the order of Outcome.
constexpr double Totals::*kOutcomeCounts[] = {&Totals::ok,        &Totals::errors,
                                              &Totals::cancelled, &Totals::rejected,
                                              &Totals::timeouts,  &Totals::lost};
static_assert(std::size(kOutcomeCounts) == kOutcomeNames.size());

// The bound of the bucket that holds the longest but one, or but one in a thousand. Those may have
// been faults.
double LongestUsual(const Sample& histogram) {
  const Distribution* const all = histogram.distribution;
  if (all == nullptr || all->buckets == nullptr || all->buckets->bounds.empty() || all->count() < 2)
    return 0;
  const std::uint64_t usual = all->count() - std::max<std::uint64_t>(1, all->count() / 1000);
  const std::size_t bucket =
      std::ranges::lower_bound(all->cumulative, usual) - all->cumulative.begin();
  const std::vector<double>& bounds = all->buckets->bounds;
  return bounds[std::min(bucket, bounds.size() - 1)];
}

void UpdateQuiet(ModelEvidence& model, const Interval& interval, bool had_open_work) {
  const Totals& added = model.added;
  const double age = model.now.oldest_age > 0 ? model.now.oldest_age : kForever;
  if (added.answered() + added.outputs > 0) {
    const double waited =
        age == kForever ? 0 : std::min(age - interval.paused, interval.unpaused());
    // Other requests may have run while the oldest waited.
    model.quiet_at_least = std::max(waited - added.answered_seconds - added.output_seconds, 0.0);
  } else if (had_open_work && age >= interval.elapsed) {
    // Requests that are given up in turn keep a stall going, though none of them grows old.
    model.quiet_at_least += interval.unpaused();
  } else {
    model.quiet_at_least = UnpausedAge(model.quiet_at_least, age, interval);
  }
}

void UpdateQueue(ModelEvidence& model, const Interval& interval) {
  const Totals& added = model.added;
  const Reading& now = model.now;
  const bool started = added.dequeued > added.cancelled + added.timeouts;
  if (now.longest_queued <= interval.elapsed) {
    model.leaves_some_behind = false;
  } else if (started) {
    model.leaves_some_behind = true;
  }
  model.seconds_with_queue = now.queued > 0 ? model.seconds_with_queue + interval.unpaused() : 0;
  const bool blocked = now.queued > 0 && now.running > 0 && !started && added.answered() == 0;
  model.blocked_seconds =
      blocked ? model.blocked_seconds + std::min(interval.unpaused(), now.longest_queued) : 0;
}

}  // namespace

ModelEvidence::Key ModelEvidence::Key::Of(const LabelSet& labels) {
  return {std::string(labels.Get(kModelLabel)), std::string(labels.Get(kVersionLabel))};
}

void ModelEvidence::Read(Readings<ModelEvidence>& readings) {
  readings.Each(
      kRequests, kOutcomeLabel, [](Reading& model, const Sample& count, std::string_view outcome) {
        const std::size_t index = std::ranges::find(kOutcomeNames, outcome) - kOutcomeNames.begin();
        if (index < kOutcomeNames.size()) model.totals.*kOutcomeCounts[index] += count.value;
      });
  readings.Each(kDuration, kOutcomeLabel,
                [](Reading& model, const Sample& durations, std::string_view outcome) {
                  ++model.outcomes_timed;
                  const bool ok = outcome == NameOf(Outcome::kOk);
                  if (ok) model.long_duration = LongestUsual(durations);
                  if (ok || outcome == NameOf(Outcome::kError))
                    model.totals.answered_seconds += durations.value;
                });
  readings.AddTotal(kRunTime, &Totals::run_seconds);
  readings.Each(kQueueDuration, [](Reading& model, const Sample& waits) {
    model.totals.dequeued += CountOf(waits);
    model.totals.queue_seconds += waits.value;
    model.long_queue_time = LongestUsual(waits);
  });
  const auto take_outputs = [](Reading& model, const Sample& gaps) {
    model.totals.outputs += CountOf(gaps);
    model.totals.output_seconds += gaps.value;
    model.long_output_gap = std::max(model.long_output_gap, LongestUsual(gaps));
  };
  readings.Each(kFirstOutput, [&](Reading& model, const Sample& waits) {
    model.totals.streams += CountOf(waits);
    take_outputs(model, waits);
  });
  readings.Each(kOutputInterval, take_outputs);
  readings.Each(kBatchSize, [](Reading& model, const Sample& sizes) {
    model.totals.batches += CountOf(sizes);
    model.totals.batched_requests += sizes.value;
  });
  readings.AddTotal(kBatchPadding, &Totals::padding);
  readings.Each(kActive, kStateLabel,
                [](Reading& model, const Sample& count, std::string_view state) {
                  model.alive = true;
                  (state == kQueued ? model.queued : model.running) += count.value;
                });
  readings.Add(kOldestAge, &Reading::oldest_age);
  readings.Each(
      kLongestSilence, kStateLabel, [](Reading& model, const Sample& age, std::string_view state) {
        (state == kQueued ? model.longest_queued : model.longest_running_silence) = age.value;
      });
}

void ModelEvidence::Advance(const Reading& next, const Interval& interval) {
  added = Rise(now.totals, next.totals);
  added.queue_growth = next.queued - now.queued;
  const double weight = interval.timed() ? interval.unpaused() : 0;
  added.seconds_in_use = next.running > 0 ? weight : 0;
  added.running_seconds = next.running * weight;
  const bool had_open_work = now.oldest_age > 0;
  now = next;

  most_running =
      std::max({most_running, now.running, Ratio(added.batched_requests, added.batches)});
  running_silence = UnpausedAge(running_silence, now.longest_running_silence, interval);
  queued_seconds = UnpausedAge(queued_seconds, now.longest_queued, interval);
  UpdateQuiet(*this, interval, had_open_work);
  UpdateQueue(*this, interval);
}

double ModelEvidence::LongestSoundSilence() const {
  const bool all_stream = now.totals.streams >= 0.9 * now.totals.ok;
  const double longest = std::max(now.long_output_gap, all_stream ? 0 : now.long_duration);
  // Those that were long for their wait in the queue say nothing about running.
  return longest > 2 * now.long_queue_time ? longest : 0;
}

}  // namespace stallmeter::internal
