#pragma once

#include <absl/container/inlined_vector.h>

#include <compare>
#include <string>

#include "collect/snapshot.h"
#include "subjects/evidence.h"

namespace stallmeter::internal {

struct LoopId {
  auto operator<=>(const LoopId&) const = default;

  int process = 0;
  int number = 0;
};
using LoopIds = absl::InlinedVector<LoopId, 1>;

// One iterator of a rank. Several objects or processes may share its labels.
struct IteratorEvidence {
  struct Key {
    static Key Of(const LabelSet& labels);
    auto operator<=>(const Key&) const = default;

    std::string name;
    std::string device;
  };

  struct Totals {
    double calls = 0;  // Those that failed included.
    double errors = 0;
    double call_seconds = 0;
    double busy_seconds = 0;
    double lifetime_seconds = 0;
    double first_call_seconds = 0;
    double epochs = 0;
    double abandoned_epochs = 0;  // Their process ended.
  };

  struct Reading {
    Totals totals;
    bool alive = false;
    double open_calls = 0;
    double oldest_call_age = 0;
    double open_epochs = 0;
    double epoch_scopes = 0;
    double last_stop_age = 0;
    double nested = 0;
    LoopIds loops;
    const Distribution* gaps = nullptr;  // While its Snapshot lives.
  };

  static void Read(Readings<IteratorEvidence>& readings);
  void Advance(Reading next, const Interval& interval);

  bool in_call() const { return now.open_calls > 0; }
  bool in_epoch() const { return now.open_epochs > 0; }
  double calls_in_epoch() const { return now.totals.calls - calls_before_epoch; }
  double usual_step_seconds() const {
    return stepping_seconds / std::max(now.totals.calls - 1, 1.0);
  }

  // Its totals count the call that is open, and leave out the very first, which is start-up.
  Reading now;
  Totals added;
  // As they were when it was last alive.
  LoopIds loops;
  bool nested = false;

  // Unpaused seconds since a call ended. Snapshots give only bounds on that.
  double quiet_at_least = kForever;
  double quiet_at_most = kForever;
  double longest_quiet = kForever;  // Of any one copy that is in an epoch.

  // The window stands still once no epoch is open, so this has a clock of its own.
  double seconds_since_abandoned = kForever;

  double most_open_epochs = 1;
  double calls_before_epoch = 0;  // At least.
  double start_up_seconds = 0;
  double stepping_seconds = 0;  // Its lifetime, less pauses and the time between epochs.
  double step_at_most = 0;      // What its next stop can add to that, for each copy.
  FreezeFilter calls_thawed;
};

}  // namespace stallmeter::internal
