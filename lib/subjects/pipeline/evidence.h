#pragma once

#include <compare>
#include <optional>
#include <string>

#include "collect/label_set.h"
#include "subjects/evidence.h"

namespace stallmeter::internal {

// One op of a pipeline, on one rank.
struct OpEvidence {
  struct Key {
    static Key Of(const LabelSet& labels);
    auto operator<=>(const Key&) const = default;

    std::string pipeline;
    int id = 0;
    std::string type;
  };

  struct Totals {
    double state_seconds() const { return free_seconds + starved_seconds + blocked_seconds; }

    double items = 0;
    double busy_seconds = 0;
    double free_seconds = 0;
    double starved_seconds = 0;
    double blocked_seconds = 0;
    double occupancy_seconds = 0;
    // The rest are made from the gauges.
    double queue_growth = 0;
    double open_seconds = 0;
    double worker_seconds = 0;
  };

  // Its place in the tree, which goes with its process.
  struct Place {
    bool known = false;  // The series limit may have taken it.
    std::optional<int> parent_id;
    double workers = 0;
    double capacity = 0;
  };

  struct Reading {
    Totals totals;
    bool alive = false;
    Place place;
    double queue_size = 0;
  };

  static void Read(Readings<OpEvidence>& readings);
  void Advance(Reading next, const Interval& interval);

  Reading now;
  Totals added;
  Place place;  // As it was when it was last alive.
  double looks_since_alive = kForever;
  double unsampled_seconds = 0;  // For which it has lived with no sample of its state.
};

}  // namespace stallmeter::internal
