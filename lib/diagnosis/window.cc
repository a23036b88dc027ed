#include "diagnosis/window.h"

#include <algorithm>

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
  // A source goes only if a filter hides it before it has recorded, or the store is replaced.
  const auto forget = [&](const auto& entry) {
    if (reading.contains(entry.first)) return false;
    for (Slice& slice : slices_) slice.added.erase(&entry.second);
    rest_.added.erase(&entry.second);
    return true;
  };
  for (Sources& of_kind : sources_) std::erase_if(of_kind, forget);
  const Interval interval = {elapsed, ReadPause(reading, elapsed)};
  const bool job_had_begun = HasFinished(SourceKind::kIterator);
  const bool serves = HasFinished(SourceKind::kModel);
  Slice slice = {interval.active(), true, {}};
  for (const auto& [key, next] : reading) {
    if (key.kind == SourceKind::kPause) continue;
    Source& source = sources_[static_cast<int>(key.kind)][key];
    const Totals added = source.Advance(key.kind, next, interval);
    if (added != Totals{}) slice.added.emplace(&source, added);
  }
  if (elapsed > 0 && pause_age() >= elapsed) return;

  const double job_seconds = JobSeconds(reading, slice, interval);
  resting_ = IsResting(slice);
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
    if (rest_.seconds < length) Append(rest_, length);
    slice.seconds = worked;
    Append(slice, length);
    rest_ = {rested, true, {}};
  }
  if (rest_.seconds >= length) slices_.clear();
  Trim(length);
}

// Returns the seconds paused since the last reading.
double Window::ReadPause(const RankReading& reading, double elapsed) {
  const auto found = reading.find({SourceKind::kPause});
  if (found == reading.end()) return 0;
  const double before = std::exchange(pause_, found->second).totals[kBusy];
  pause_.totals[kBusy] += pause_age();
  return std::clamp(pause_.totals[kBusy] - before, 0.0, elapsed);
}

// How much of the interval the iterators lived through, by their own clocks.
double Window::JobSeconds(const RankReading& reading, const Slice& slice,
                          const Interval& interval) const {
  double seconds = 0;
  for (const auto& [key, iterator] : sources(SourceKind::kIterator)) {
    const Totals added = slice.Of(iterator);
    if (added[kFinished] == 0) continue;
    const double lived =
        added[kLifetime] / iterator.most_open_epochs + iterator.now.gauges[kLastStopAge];
    seconds = interval.timed() ? seconds + lived
                               : std::max(seconds, lived - PausedWithin(reading.at(key), pause_));
  }
  return seconds;
}

bool Window::HasFinished(SourceKind kind) const {
  return std::ranges::any_of(
      sources(kind), [](const auto& entry) { return entry.second.now.totals[kFinished] > 0; });
}

// For a server, time with nothing to do is part of its story.
bool Window::IsResting(const Slice& slice) const {
  const auto open = [](const auto& entry) { return entry.second.now.gauges[kOpenEpochs] > 0; };
  const auto works = [&](const auto& entry) { return slice.Of(entry.second)[kFinished] > 0; };
  const Sources& iterators = sources(SourceKind::kIterator);
  if (!HasFinished(SourceKind::kIterator) || !sources(SourceKind::kModel).empty()) return false;
  if (std::ranges::any_of(iterators, open)) return false;
  return std::ranges::any_of(iterators, works) ||
         std::ranges::none_of(sources(SourceKind::kOp), works);
}

void Window::Append(const Slice& slice, double length) {
  if (slice.seconds == 0 && slice.added.empty()) return;
  if (slices_.empty() || !slices_.back().timed ||
      slices_.back().seconds + slice.seconds > length / kSlicesPerWindow) {
    slices_.push_back(slice);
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
    for (auto& [key, source] : of_kind) {
      source.window = {};
      for (const Slice& slice : slices_) AddTo(source.window, slice.Of(source));
    }
  }
}

}  // namespace stallmeter::internal
