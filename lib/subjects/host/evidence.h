#pragma once

#include <compare>
#include <map>
#include <optional>

#include "collect/label_set.h"
#include "subjects/evidence.h"

namespace stallmeter::internal {

// One process that has run a loop.
struct HostEvidence {
  struct Key {
    static Key Of(const LabelSet& labels);
    auto operator<=>(const Key&) const = default;

    int process = 0;
  };

  struct Reading {
    bool watched = false;  // It lives, and looks at its loops.
    double frozen_for = 0;
    double frozen_before = 0;  // In stops that have ended.
    std::map<int, double> loop_idle_seconds;
    double helpers_idle_seconds = 0;
    // These two are the whole rank's, and stand under process 0.
    bool interactive = false;
    std::optional<bool> epochs_remain;
  };

  static void Read(Readings<HostEvidence>& readings);
  void Advance(const Reading& next, const Interval& interval);

  Reading now;
  double frozen_seconds = 0;  // Ever.
  double added_frozen_seconds = 0;
  double thawed_seconds = 0;
};

}  // namespace stallmeter::internal
