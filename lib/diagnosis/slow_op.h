#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "stallmeter/diagnosis.h"
#include "subjects/pipeline/op_tree.h"

namespace stallmeter::internal {

// A tree with one root and at least one queue, and a summary for each of its ops.
struct PipelineSummary {
  OpTree tree;
  std::vector<OpSummary> ops;
  double seconds = 0;  // That were sampled.
};

// Why the slow op of this tree cannot be found, or nothing.
std::string FaultOf(const OpTree& tree);
// The op's own facts, with no shares yet.
OpSummary BlankSummary(const OpTree& tree, std::size_t index);

struct SlowOp {
  std::size_t index = 0;  // Of the ops with a queue, the one that most holds the others up.
  bool keeps_up = false;  // Whether the consumer is slower still.
  // From the queues alone. The consumer may be at work while they are empty, so it is a bound.
  double consumer_wait = 0;
  std::string evidence;  // For the op at `index`.
  std::string supply;    // How full the consumer's queue was.
};

SlowOp FindSlowOp(const PipelineSummary& pipeline);

// Nothing unless the op reports its work. `consumer_busy` is the share of the time in which the
// consumer, or its device, had work.
std::optional<Advice> Advise(const PipelineSummary& pipeline, std::size_t slow,
                             std::optional<double> consumer_busy);

}  // namespace stallmeter::internal
