#pragma once

#include <limits>
#include <optional>

#include "diagnosis/reading.h"

namespace stallmeter::internal {

inline constexpr double kForever = std::numeric_limits<double>::infinity();

// The time between two readings of a rank, in seconds.
struct Interval {
  double elapsed = kForever;  // For the first reading, which may come at any time.
  double paused = 0;

  bool timed() const { return elapsed != kForever; }
  double active() const { return elapsed - paused; }
};

// One iterator, op, model or device, followed from reading to reading.
struct Source {
  void Advance(SourceKind kind, Reading next, const Interval& interval);

  Reading now;
  Reading last_alive;  // Its gauges go with its process, and an op's are its place in the tree.
  double readings_since_alive = kForever;
  Totals added = {};   // By the last interval.
  Totals window = {};  // By the whole window.

  // Unpaused seconds since it made progress. Readings give only bounds on that.
  double quiet_at_least = kForever;
  double quiet_at_most = kForever;
  // The intervals since then, as far back as each ended with work open.
  double open_seconds = 0;

  // Of an iterator. Several objects or processes may share its labels.
  double most_open_epochs = 1;
  double start_up_seconds = 0;  // Its first call, which no total here includes.
  double stepping_seconds = 0;  // Its lifetime, less pauses and the time between epochs.
  double step_at_most = 0;      // What its next stop can add to that, for each copy.
};

}  // namespace stallmeter::internal
