#pragma once

#include <compare>
#include <string>

#include "collect/label_set.h"
#include "subjects/evidence.h"

namespace stallmeter::internal {

// The requests to one version of a model, on one rank.
struct ModelEvidence {
  struct Key {
    static Key Of(const LabelSet& labels);
    auto operator<=>(const Key&) const = default;

    std::string name;
    std::string version;
  };

  struct Totals {
    double answered() const { return ok + errors; }
    double failed() const { return errors + timeouts + lost; }
    double ended() const { return ok + failed() + cancelled + rejected; }
    double mean_run_seconds() const { return Ratio(run_seconds, answered()); }
    double mean_queue_seconds() const { return Ratio(queue_seconds, dequeued); }

    double ok = 0;
    double errors = 0;
    double timeouts = 0;
    double lost = 0;
    double cancelled = 0;
    double rejected = 0;
    double answered_seconds = 0;  // From the arrival.
    double run_seconds = 0;       // From the start.
    double dequeued = 0;          // Started, or given up while they were queued.
    double queue_seconds = 0;
    double streams = 0;
    double outputs = 0;
    double output_seconds = 0;
    double batches = 0;
    double batched_requests = 0;
    double padding = 0;
    // The rest are made from the gauges, as each Snapshot found them.
    double queue_growth = 0;
    double seconds_in_use = 0;   // With any request running.
    double running_seconds = 0;  // Added over the requests.
  };

  struct Reading {
    Totals totals;
    bool alive = false;
    int outcomes_timed = 0;
    double queued = 0;
    double running = 0;
    double oldest_age = 0;
    double longest_queued = 0;
    double longest_running_silence = 0;
    // Upper bounds on what is known to recur. The duration is that of requests that were ok.
    double long_duration = 0;
    double long_queue_time = 0;
    double long_output_gap = 0;
  };

  static void Read(Readings<ModelEvidence>& readings);
  void Advance(const Reading& next, const Interval& interval);

  // False if the series limit has taken some of its series.
  bool complete() const { return now.outcomes_timed >= 4; }
  double open() const { return now.queued + now.running; }
  // The longest that its running requests are known to go without progress and still end well.
  double LongestSoundSilence() const;

  Reading now;
  Totals added;

  // All of these are unpaused seconds.
  double quiet_at_least = kForever;   // Since any request was answered or gave output.
  double running_silence = kForever;  // Of the running request that has had none for longest.
  double queued_seconds = kForever;   // Of the one that has been queued for longest.
  double seconds_with_queue = 0;      // Since the queue was last seen empty.
  double blocked_seconds = 0;         // Since one started or ended, while some run and some wait.

  // Whether the queue outlasts those that it starts. A batcher that waits to fill empties it.
  bool leaves_some_behind = false;
  double most_running = 0;
};

}  // namespace stallmeter::internal
