#pragma once

#include <string>
#include <vector>

#include "diagnosis/slow_op.h"
#include "diagnosis/window.h"

namespace stallmeter::internal {

// A pipeline as its metrics show it.
struct LivePipeline {
  std::string name;
  PipelineSummary summary;  // It may be empty, and is fit to judge only if there is no `fault`.
  std::string fault;
  bool alive = false;
  bool rests = false;  // Its ops report their items, and finished none in the window.
};

std::vector<LivePipeline> SummarizePipelines(const Window& window);

}  // namespace stallmeter::internal
