#include "diagnosis/slow_op.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

// Queues that are never quite full or empty leave every op free. Their fill then decides.
constexpr double kFillWeight = 0.25;
// A queue's size wanders by this many items with no trend behind it.
constexpr double kWander = 2;
constexpr double kTie = 0.02;
constexpr double kRarelyStarved = 0.1;
constexpr double kWellStocked = 0.5;

double Fill(const OpSummary& op) { return std::min(op.mean_size / op.capacity, 1.0); }

// A long queue behind a slightly slower op takes long to fill, so look to where it is heading.
double ComingFill(const OpSummary& op) {
  const double trend = op.growth - std::clamp(op.growth, -kWander, kWander);
  return std::clamp((op.mean_size + 2 * trend) / op.capacity, 0.0, 1.0);
}

// The slow op is the one that waits least, with full queues before it and an empty one after.
double Pressure(const OpSummary& op, double input_fill) {
  const double working = op.busy ? (op.free + *op.busy) / 2 : op.free;
  return working + kFillWeight * (input_fill - (op.capacity > 0 ? ComingFill(op) : 0));
}

std::string Evidence(const OpSummary& op) {
  return Cat("The slow op is ", OpName(op), ": it had input to take and room for output ",
             Percent(op.free), " of the time, and its queue was ", Percent(Fill(op)), " full");
}

}  // namespace

std::string FaultOf(const OpTree& tree) {
  if (const std::size_t roots = tree.roots().size(); roots > 1) {
    return Cat("its ops form ", roots, " trees, not one");
  }
  for (std::size_t i = 0; i < tree.size(); ++i) {
    if (tree.op(i).capacity > 0) return "";
  }
  return "no op has a queue";
}

OpSummary BlankSummary(const OpTree& tree, std::size_t index) {
  const OpNode& node = tree.op(index);
  OpSummary op;
  op.id = node.id;
  op.type = node.type;
  op.workers = node.workers;
  op.capacity = node.capacity;
  if (const auto parent = tree.parent(index)) op.parent_id = tree.op(*parent).id;
  return op;
}

SlowOp FindSlowOp(const PipelineSummary& pipeline) {
  const OpTree& tree = pipeline.tree;
  const std::vector<OpSummary>& ops = pipeline.ops;
  std::vector<double> input_fill(ops.size(), 1);
  std::vector<double> pressure(ops.size(), -1);
  const std::size_t root = ops.size() - 1;
  double supply = 1;  // The fill of the emptiest queue that the consumer reads.
  SlowOp slow;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (ops[i].capacity == 0) continue;
    pressure[i] = Pressure(ops[i], input_fill[i]);
    if (pressure[i] > pressure[slow.index]) slow.index = i;
    const std::size_t reader = tree.reader(i).value_or(root);
    input_fill[reader] = std::min(input_fill[reader], ComingFill(ops[i]));
    if (i == root || (reader == root && ops[root].capacity == 0)) {
      supply = std::min(supply, Fill(ops[i]));
    }
  }

  // Where the root has a queue, the consumer is known only by that queue's fill.
  OpSummary consumer = ops[root];
  double consumer_fill = input_fill[root];
  if (consumer.capacity > 0) {
    consumer_fill = ComingFill(consumer);
    consumer = {};
    consumer.free = std::max(supply, consumer_fill);
    consumer.starved = 1 - consumer.free;
  }
  const bool well_fed = consumer.starved < kRarelyStarved && consumer_fill > kWellStocked;
  slow.keeps_up = well_fed || Pressure(consumer, consumer_fill) >= pressure[slow.index];
  slow.consumer_wait = slow.keeps_up ? 0 : std::max(consumer.starved, 1 - supply);
  slow.supply = Cat("The consumer's queue was ", Percent(supply), " full on average");
  if (ops[root].capacity == 0) {
    slow.supply += Cat(", and empty ", Percent(consumer.starved), " of the time");
  }
  slow.supply += '.';

  slow.evidence = Evidence(ops[slow.index]);
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (i == slow.index || pressure[i] < pressure[slow.index] - kTie) continue;
    slow.evidence += Cat("; ", OpName(ops[i]), " is about as slow");
    break;
  }
  slow.evidence += '.';
  return slow;
}

}  // namespace stallmeter::internal
