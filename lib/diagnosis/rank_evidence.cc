#include "diagnosis/rank_evidence.h"

#include <algorithm>

namespace stallmeter::internal {
namespace {

// Only what stops all of a rank's loops is left out.
void AddFreezes(const RankEvidence& rank, Interval& interval) {
  bool first = true;
  for (const auto& [key, host] : rank.hosts) {
    if (!host.now.watched && host.added_frozen_seconds == 0) continue;
    if (!std::exchange(first, false) && host.added_frozen_seconds >= interval.frozen) continue;
    interval.frozen = host.added_frozen_seconds;
    interval.thawed = host.thawed_seconds;
  }
}

// With no earlier Snapshot to place them, the pauses inside an iterator's lifetime are those for
// which it has gaps long enough.
double PausedWithin(const IteratorEvidence::Reading& iterator,
                    const PauseEvidence::Reading& pauses) {
  const double paused = std::min(pauses.age, iterator.last_stop_age);
  const Distribution* const gaps = iterator.gaps;
  if (pauses.ended == 0 || gaps == nullptr || gaps->buckets == nullptr) return paused;
  const double mean = pauses.ended_seconds / pauses.ended;
  const std::vector<double>& bounds = gaps->buckets->bounds;
  const std::size_t below = std::ranges::lower_bound(bounds, mean) - bounds.begin();
  const auto shorter = below == 0 ? 0 : gaps->cumulative[below - 1];
  const bool in_this_gap = iterator.last_stop_age - paused >= mean;
  const auto long_gaps = static_cast<double>(gaps->count() - shorter + (in_this_gap ? 1 : 0));
  return paused + mean * std::min(pauses.ended, long_gaps);
}

// How much of the interval the iterators lived through, by their own clocks.
double LoopSeconds(const RankEvidence& rank, const Readings<IteratorEvidence>::OfRank& readings,
                   const Interval& interval) {
  double seconds = 0;
  for (const auto& [key, iterator] : rank.training.all<IteratorEvidence>()) {
    if (iterator.added.calls == 0) continue;
    const double lived =
        iterator.added.lifetime_seconds / iterator.most_open_epochs + iterator.now.last_stop_age;
    seconds = interval.timed()
                  ? seconds + lived
                  : std::max(seconds, lived - interval.frozen -
                                          PausedWithin(readings.at(key), rank.pause.now));
  }
  return seconds;
}

bool HasBegun(const RankEvidence& rank) {
  return std::ranges::any_of(rank.training.all<IteratorEvidence>(),
                             [](const auto& each) { return each.second.now.totals.calls > 0; });
}

bool IsResting(const RankEvidence& rank) {
  const auto& iterators = rank.training.all<IteratorEvidence>();
  if (!HasBegun(rank) ||
      std::ranges::any_of(iterators, [](const auto& each) { return each.second.in_epoch(); })) {
    return false;
  }
  return std::ranges::any_of(iterators,
                             [](const auto& each) { return each.second.added.calls > 0; }) ||
         std::ranges::none_of(rank.training.all<OpEvidence>(),
                              [](const auto& each) { return each.second.added.items > 0; });
}

Window::Slice SliceFor(const Interval& interval, bool has_work) {
  if (interval.timed()) return {.seconds = interval.active(), .has_work = has_work};
  return {.timed = !has_work, .has_work = has_work};
}

void FileTraining(RankEvidence& rank, bool had_begun, double loop_seconds,
                  const Interval& interval) {
  Window& window = rank.training.window;
  window.Retract(interval.frozen - interval.unpaused());
  Window::Slice slice = SliceFor(interval, rank.training.added_any());
  if (!had_begun && HasBegun(rank)) {
    window.Clear();  // It holds the start-up.
    slice = {.seconds = std::min(interval.active(), loop_seconds), .has_work = true};
  }
  rank.resting = IsResting(rank);
  if (rank.resting && had_begun && loop_seconds == 0) {
    return rank.training.File(window.AddIfWorkResumes(slice.seconds));
  }
  const double rested = rank.resting ? std::max(slice.seconds - loop_seconds, 0.0) : 0;
  slice.seconds -= rested;
  rank.training.File(window.Add(slice));
  if (rested > 0) window.AddIfWorkResumes(rested);
}

}  // namespace

void RankEvidence::Advance(const AllReadings& readings, const std::string& rank, double elapsed,
                           double length) {
  Interval interval = {elapsed};
  for (const auto& [key, reading] : std::get<Readings<PauseEvidence>>(readings).of(rank)) {
    pause.Advance(reading, interval);
    interval.paused = pause.added_seconds;
  }
  const bool all_paused = elapsed > 0 && pause.now.age >= elapsed;

  serving.window.set_length(length);
  serving.Advance(readings, rank, interval);
  if (!all_paused) serving.File(serving.window.Add(SliceFor(interval, serving.added_any())));
  serving.AddUp();

  AdvanceAll(hosts, std::get<Readings<HostEvidence>>(readings).of(rank), interval);
  AddFreezes(*this, interval);
  const bool had_begun = HasBegun(*this);
  training.window.set_length(length);
  training.Advance(readings, rank, interval);
  if (!all_paused) {
    const auto& iterators = std::get<Readings<IteratorEvidence>>(readings).of(rank);
    FileTraining(*this, had_begun, LoopSeconds(*this, iterators, interval), interval);
  }
  training.AddUp();
}

}  // namespace stallmeter::internal
