#include "diagnosis/window.h"

#include <algorithm>
#include <utility>

namespace stallmeter::internal {
namespace {

constexpr double kSlicesPerWindow = 24;
constexpr double kEnoughForRates = 2;  // Seconds.

bool HasWork(const Window::Slice& slice) {
  return std::ranges::any_of(slice.added, [](auto& entry) { return entry.second[kFinished] > 0; });
}

void AddTo(Totals& sum, const Totals& more) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += more[i];
}

double Finished(const RankReading& reading) {
  double finished = 0;
  for (const Readings& of_kind : reading) {
    for (const auto& [key, source] : of_kind) finished += source.totals[kFinished];
  }
  return finished;
}

// With no earlier reading to place them, the pauses inside an iterator's lifetime are those for
// which it has gaps long enough.
double PausedWithin(const Reading& iterator, const Reading& pause) {
  const double open = pause.gauges[kOldestAge];
  const double pauses = pause.totals[kFinished];
  double paused = std::min(open, iterator.gauges[kLastStopAge]);
  if (pauses == 0 || iterator.gaps == nullptr || iterator.gaps->buckets == nullptr) return paused;
  const double mean = (pause.totals[kBusy] - open) / pauses;
  const std::vector<double>& bounds = iterator.gaps->buckets->bounds;
  const std::size_t below = std::ranges::lower_bound(bounds, mean) - bounds.begin();
  const auto shorter = below == 0 ? 0 : iterator.gaps->cumulative[below - 1];
  const bool in_this_gap = iterator.gauges[kLastStopAge] - paused >= mean;
  const auto gaps = static_cast<double>(iterator.gaps->count() - shorter + (in_this_gap ? 1 : 0));
  return paused + mean * std::min(pauses, gaps);
}

}  // namespace

void Window::Slice::Add(const Slice& other) {
  seconds += other.seconds;
  for (const auto& [source, totals] : other.added) AddTo(added[source], totals);
}

Totals Window::Slice::Of(const Source& source) const {
  const auto found = added.find(&source);
  return found == added.end() ? Totals{} : found->second;
}

void Window::Advance(const RankReading& reading, double elapsed, double length) {
  const double finished = Finished(reading);
  if (finished < finished_) {  // The store was replaced, so this is a first look at another job.
    *this = {};
    elapsed = kForever;
  }
  finished_ = finished;
  const Interval interval = {elapsed, ReadPause(reading, elapsed)};
  const bool job_had_begun = HasFinished(SourceKind::kIterator);
  const bool serves = HasFinished(SourceKind::kModel);
  Slice slice = AdvanceSources(reading, interval);
  if (elapsed > 0 && pause_age() >= elapsed) return;

  const double job_seconds = JobSeconds(reading, interval);
  resting_ = IsResting();
  if (!job_had_begun && !serves && HasFinished(SourceKind::kIterator)) {
    slices_.clear();  // They hold the start-up.
    slice.seconds = std::min(slice.seconds, job_seconds);
  } else if (!interval.timed()) {
    slice.seconds = 0;
    slice.timed = !HasWork(slice);
  }

  if (resting_ && job_seconds == 0 && job_had_begun) {
    rest_.Add(slice);
  } else {
    const double worked = resting_ ? std::min(slice.seconds, job_seconds) : slice.seconds;
    const double rested = slice.seconds - worked;
    if (rest_.seconds < length) Append(std::move(rest_), length);
    slice.seconds = worked;
    Append(std::move(slice), length);
    rest_ = {rested, true, {}};
  }
  if (rest_.seconds >= length) slices_.clear();
  Trim(length);
}

double Window::SecondsAtWork(const Source& source) const {
  double seconds = 0;
  double since_first = 0;
  for (const Slice& slice : slices_) {
    const bool worked = slice.added.contains(&source);
    if (worked || seconds > 0) since_first += slice.seconds;
    if (worked) seconds = since_first;
  }
  return seconds;
}

// Gives `sources` the keys of `readings`. One goes if a filter hides it before it has recorded.
void Window::MatchSources(const Readings& readings, Sources& sources) {
  const auto key_of = [](const auto& entry) -> const SourceKey& { return entry.first; };
  if (std::ranges::equal(readings, sources, {}, key_of, key_of)) return;
  std::erase_if(sources, [&](const auto& entry) {
    if (readings.contains(entry.first)) return false;
    for (Slice& slice : slices_) slice.added.erase(&entry.second);
    rest_.added.erase(&entry.second);
    return true;
  });
  for (const auto& [key, reading] : readings) sources.try_emplace(key);
}

Window::Slice Window::AdvanceSources(const RankReading& reading, const Interval& interval) {
  using enum SourceKind;
  Slice slice = {interval.active(), true, {}};
  for (const SourceKind kind : {kIterator, kOp, kModel, kDevice}) {
    const Readings& readings = reading[static_cast<int>(kind)];
    Sources& sources = sources_[static_cast<int>(kind)];
    MatchSources(readings, sources);
    auto next = readings.begin();
    for (auto& [key, source] : sources) {
      source.Advance(kind, (next++)->second, interval);
      if (source.added != Totals{}) slice.added.emplace(&source, source.added);
    }
  }
  return slice;
}

// Returns the seconds paused since the last reading.
double Window::ReadPause(const RankReading& reading, double elapsed) {
  const Readings& pauses = reading[static_cast<int>(SourceKind::kPause)];
  if (pauses.empty()) return 0;
  const double before = std::exchange(pause_, pauses.begin()->second).totals[kBusy];
  pause_.totals[kBusy] += pause_age();
  return std::clamp(pause_.totals[kBusy] - before, 0.0, elapsed);
}

// How much of the interval the iterators lived through, by their own clocks.
double Window::JobSeconds(const RankReading& reading, const Interval& interval) const {
  const Readings& iterators = reading[static_cast<int>(SourceKind::kIterator)];
  double seconds = 0;
  for (const auto& [key, iterator] : sources(SourceKind::kIterator)) {
    const Totals& added = iterator.added;
    if (added[kFinished] == 0) continue;
    const double lived =
        added[kLifetime] / iterator.most_open_epochs + iterator.now.gauges[kLastStopAge];
    seconds = interval.timed() ? seconds + lived
                               : std::max(seconds, lived - PausedWithin(iterators.at(key), pause_));
  }
  return seconds;
}

bool Window::HasFinished(SourceKind kind) const {
  return std::ranges::any_of(
      sources(kind), [](const auto& entry) { return entry.second.now.totals[kFinished] > 0; });
}

// For a server, time with nothing to do is part of its story.
bool Window::IsResting() const {
  const auto open = [](const auto& entry) { return entry.second.now.gauges[kOpenEpochs] > 0; };
  const auto works = [](const auto& entry) { return entry.second.added[kFinished] > 0; };
  const Sources& iterators = sources(SourceKind::kIterator);
  if (!HasFinished(SourceKind::kIterator) || !sources(SourceKind::kModel).empty()) return false;
  if (std::ranges::any_of(iterators, open)) return false;
  return std::ranges::any_of(iterators, works) ||
         std::ranges::none_of(sources(SourceKind::kOp), works);
}

void Window::Append(Slice slice, double length) {
  if (slice.seconds == 0 && slice.added.empty()) return;
  if (slices_.empty() || !slices_.back().timed ||
      slices_.back().seconds + slice.seconds > length / kSlicesPerWindow) {
    slices_.push_back(std::move(slice));
  } else {
    slices_.back().Add(slice);
  }
}

void Window::Trim(double length) {
  seconds_ = 0;
  for (const Slice& slice : slices_) seconds_ += slice.seconds;
  for (; slices_.size() > 1; slices_.pop_front()) {
    const Slice& oldest = slices_.front();
    // One that reaches far back says little about now, so it goes as soon as it can be spared.
    double needed = !oldest.timed || oldest.seconds > length ? length / 4 : length;
    if (!oldest.timed && HasWork(slices_.back())) needed = std::min(needed, kEnoughForRates);
    if (seconds_ - oldest.seconds < needed) break;
    seconds_ -= oldest.seconds;
  }
  for (Sources& of_kind : sources_) {
    for (auto& [key, source] : of_kind) source.window = {};
  }
  for (const Slice& slice : slices_) {
    for (const auto& [source, added] : slice.added) AddTo(source->window, added);
  }
}

}  // namespace stallmeter::internal
