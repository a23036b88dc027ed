#pragma once

#include <string>
#include <vector>

#include "diagnosis/followed.h"
#include "diagnosis/slow_op.h"
#include "subjects/pipeline/evidence.h"

namespace stallmeter::internal {

// A pipeline as its metrics show it.
struct LivePipeline {
  std::string name;
  PipelineSummary summary;  // It may be empty, and is fit to judge only if there is no `fault`.
  std::string fault;
  bool alive = false;
  bool unreadable = false;  // That is its fault: it lives, and yet gives no samples.
  bool rests = false;       // Its ops report their items, and finished none in the window.
};

// In order of name. Where a watched DataLoader has the name of another pipeline, its own follows
// that.
std::vector<LivePipeline> SummarizePipelines(const Followed<OpEvidence>& ops,
                                             double sample_interval);

}  // namespace stallmeter::internal
