#include "diagnosis/source.h"

#include <algorithm>

namespace stallmeter::internal {
namespace {

// How long an iterator's open epoch, or a model's oldest request, has waited for progress at most.
double OpenAge(SourceKind kind, const Reading& reading) {
  const double oldest = reading.gauges[kOldestAge];
  if (kind == SourceKind::kIterator && reading.gauges[kOpenEpochs] > 0) {
    const double last_stop = reading.gauges[kLastStopAge];
    return reading.gauges[kOpen] > 0 ? std::min(oldest, last_stop) : last_stop;
  }
  return oldest > 0 ? oldest : kForever;
}

// Counts the call that is open, and leaves out the very first, which is start-up.
void AdjustIterator(Source& source, Reading& next) {
  Totals& totals = next.totals;
  source.most_open_epochs = std::max(source.most_open_epochs, next.gauges[kOpenEpochs]);
  if (totals[kFinished] == 0) {
    totals = {};
    return;
  }
  if (source.now.totals[kFinished] == 0) {
    const double epochs = std::max(totals[kEpochs] + next.gauges[kOpenEpochs], 1.0);
    source.start_up_seconds =
        totals[kFirstCallSeconds] * std::min(source.most_open_epochs / epochs, 1.0);
  }
  if (const double age = OpenAge(SourceKind::kIterator, next);
      next.gauges[kOpen] > 0 && age != kForever) {
    totals[kBusy] += age;
  }
  for (const TotalIndex total : {kBusy, kCallSeconds, kLifetime, kFirstCallSeconds}) {
    totals[total] = std::max(totals[total] - source.start_up_seconds, 0.0);
  }
}

void CountSteps(Source& iterator, const Interval& interval) {
  const bool stopped = iterator.added[kFinished] > 0;
  if (stopped || iterator.now.gauges[kOpenEpochs] > 0) iterator.step_at_most += interval.active();
  if (!stopped) return;
  iterator.stepping_seconds +=
      std::min(iterator.added[kLifetime], iterator.step_at_most * iterator.most_open_epochs);
  iterator.step_at_most = interval.active();
}

void UpdateQuiet(Source& source, SourceKind kind, const Interval& interval, bool had_open_work) {
  const Totals& added = source.added;
  const double age = OpenAge(kind, source.now);
  const double unpaused_age = std::max(age - interval.paused, 0.0);
  const bool model = kind == SourceKind::kModel;
  if (added[kFinished] == 0 && !(model && added[kOutputs] > 0)) {
    const double carried = source.quiet_at_least + interval.active();
    // Requests that are cancelled in turn keep a stall going, though none of them grows old.
    const bool unbroken = model && had_open_work && age >= interval.elapsed;
    source.quiet_at_least =
        unbroken ? carried : std::min(carried, carried == kForever ? unpaused_age : age);
    source.quiet_at_most += interval.active();
    const bool open = source.now.gauges[kOpen] > 0 && interval.timed();
    source.open_seconds = open ? source.open_seconds + interval.active() : 0;
    return;
  }
  source.open_seconds = 0;
  source.quiet_at_most = interval.active();
  source.quiet_at_least = age == kForever ? 0 : std::min(unpaused_age, interval.active());
  if (model) {
    // Other requests may have run while the oldest waited.
    const double worked = added[kBusy] + added[kOutputSeconds];
    source.quiet_at_least = std::max(source.quiet_at_least - worked, 0.0);
  }
}

}  // namespace

void Source::Advance(SourceKind kind, Reading next, const Interval& interval) {
  if (kind == SourceKind::kIterator) AdjustIterator(*this, next);
  // A pipeline that is built anew for each epoch goes on from where the last one was.
  if (kind == SourceKind::kOp && !next.alive) next.totals[kGrowth] = now.totals[kGrowth];
  for (std::size_t i = 0; i < added.size(); ++i) {
    added[i] = next.totals[i] - now.totals[i];
    if (i != kGrowth) added[i] = std::max(added[i], 0.0);
  }
  const bool was_alive = now.alive;
  const bool had_open_work = now.gauges[kOldestAge] > 0;
  next.gaps = nullptr;
  now = next;
  if (now.alive) last_alive = now;
  readings_since_alive = now.alive ? 0 : readings_since_alive + 1;

  if (kind == SourceKind::kIterator) {
    added[kBusy] = std::min(added[kBusy], interval.active() * most_open_epochs);
    CountSteps(*this, interval);
  }
  if (kind == SourceKind::kOp) {
    const double sampled = added[kFree] + added[kStarved] + added[kBlocked];
    added[kSampledSeconds] =
        was_alive && now.alive ? interval.elapsed : std::min(sampled, interval.elapsed);
    added[kWorkerSeconds] =
        last_alive.gauges[kWorkers] * std::max(added[kSampledSeconds] - interval.paused, 0.0);
  }
  UpdateQuiet(*this, kind, interval, had_open_work);
}

}  // namespace stallmeter::internal
