#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>

#include "diagnosis/reading.h"
#include "diagnosis/source.h"

namespace stallmeter::internal {

// What one rank did lately. Its time stands still during a Pause, and after a job's last epoch, so
// that neither waters down the verdict. Its size depends only on the number of sources.
class Window {
 public:
  using Sources = std::map<SourceKey, Source>;

  struct Slice {
    void Add(const Slice& other);
    // Zeros if the source added nothing.
    Totals Of(const Source& source) const;

    double seconds = 0;
    bool timed = true;  // False if it reaches back to an unknown time.
    absl::flat_hash_map<Source*, Totals> added;
  };

  // `elapsed` is kForever for the first reading.
  void Advance(const RankReading& reading, double elapsed, double length);

  const Sources& sources(SourceKind kind) const { return sources_[static_cast<int>(kind)]; }
  const std::deque<Slice>& slices() const { return slices_; }
  double seconds() const { return seconds_; }
  // From the first slice to which the source added anything to the last, both included.
  double SecondsAtWork(const Source& source) const;
  // Whether seconds() covers all that the window holds.
  bool timed() const { return slices_.empty() || slices_.front().timed; }
  double pause_age() const { return pause_.gauges[kOldestAge]; }
  // Whether the job has closed its epochs, and the window waits for more.
  bool resting() const { return resting_; }

 private:
  void MatchSources(const Readings& readings, Sources& sources);
  Slice AdvanceSources(const RankReading& reading, const Interval& interval);
  double ReadPause(const RankReading& reading, double elapsed);
  double JobSeconds(const RankReading& reading, const Interval& interval) const;
  bool HasFinished(SourceKind kind) const;
  bool IsResting() const;
  void Append(Slice slice, double length);
  void Trim(double length);

  ByKind<Sources> sources_;
  double finished_ = 0;  // By all sources, ever.
  Reading pause_;
  std::deque<Slice> slices_;  // Oldest first.
  Slice rest_;                // Joins the window only if the job goes on.
  bool resting_ = false;
  double seconds_ = 0;
};

}  // namespace stallmeter::internal
