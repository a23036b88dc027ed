#pragma once

#include <map>
#include <optional>
#include <string>

#include "collect/snapshot.h"
#include "diagnosis/last_stalls.h"
#include "diagnosis/rank_evidence.h"
#include "stallmeter/diagnosis.h"

namespace stallmeter::internal {

// Turns the Snapshots of one store, in order, into findings.
class Judge {
 public:
  Diagnosis Take(const Snapshot& snapshot, const Config& config);

 private:
  void Advance(const Snapshot& snapshot, const RuleSettings& settings);

  std::optional<Nanos> taken_at_;
  AllReadings readings_;
  std::map<std::string, RankEvidence> ranks_;
  LastStalls last_stalls_;
};

}  // namespace stallmeter::internal
