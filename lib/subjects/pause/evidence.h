#pragma once

#include <compare>

#include "collect/label_set.h"
#include "subjects/evidence.h"

namespace stallmeter::internal {

// A rank's pauses.
struct PauseEvidence {
  struct Key {
    static Key Of(const LabelSet& /*labels*/) { return {}; }
    auto operator<=>(const Key&) const = default;
  };

  struct Reading {
    double ended = 0;
    double ended_seconds = 0;
    double age = 0;  // Of the one in progress.
  };

  static void Read(Readings<PauseEvidence>& readings);
  void Advance(const Reading& next, const Interval& interval);

  Reading now;
  double added_seconds = 0;
};

}  // namespace stallmeter::internal
