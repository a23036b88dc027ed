#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>

#include "diagnosis/rules.h"

namespace stallmeter::internal {

// A subject's gauges go with its process, and its stall would go with them. This keeps the verdict
// for one more window, as that of any job that has ended is kept.
class LastStalls {
 public:
  // `now` is in seconds.
  void Apply(std::deque<Judged>& all, double now, const RuleSettings& settings);

 private:
  struct Stall {
    Finding finding;
    double successes;
    double seen_at;
  };

  std::map<std::pair<std::string, std::string>, Stall> stalls_;  // By subject and rank.
};

}  // namespace stallmeter::internal
