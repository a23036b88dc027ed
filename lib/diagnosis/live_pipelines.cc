#include "diagnosis/live_pipelines.h"

#include <algorithm>
#include <map>

#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

struct LiveOp {
  const SourceKey* key;
  const Source* source;
};
using LiveOps = std::map<int, LiveOp>;

bool LacksAnOp(const LiveOps& ops) {
  return std::ranges::any_of(ops, [&](const auto& entry) {
    const Reading& op = entry.second.source->last_alive;
    return !op.whole || (op.parent_id && !ops.contains(*op.parent_id));
  });
}

Result<OpTree> MakeTree(const LiveOps& ops) {
  std::map<int, std::vector<int>> inputs;
  for (const auto& [id, op] : ops) {
    if (const auto parent = op.source->last_alive.parent_id) inputs[*parent].push_back(id);
  }
  std::vector<OpNode> nodes;
  for (const auto& [id, op] : ops) {
    const auto& gauges = op.source->last_alive.gauges;
    nodes.push_back({id, op.key->detail, static_cast<int>(std::clamp(gauges[kWorkers], 0.0, 1e9)),
                     static_cast<QueueSize>(std::clamp(gauges[kCapacity], 0.0, 4e9)), inputs[id]});
  }
  return OpTree::Make(std::move(nodes));
}

// An inline op's work is done by the workers of the op that runs it.
std::vector<double> BusySeconds(const OpTree& tree, const LiveOps& ops) {
  std::vector<double> busy(tree.size());
  for (std::size_t i = 0; i < tree.size(); ++i) {
    busy[tree.is_inline(i) ? *tree.reader(i) : i] += ops.at(tree.op(i).id).source->window[kBusy];
  }
  return busy;
}

void Summarize(const LiveOps& ops, LivePipeline& pipeline) {
  const OpTree& tree = pipeline.summary.tree;
  const std::vector<double> busy = BusySeconds(tree, ops);
  bool reports_items = false;
  bool finished_items = false;
  bool lacks_states = false;
  for (std::size_t i = 0; i < tree.size(); ++i) {
    const Source& source = *ops.at(tree.op(i).id).source;
    const Totals& added = source.window;
    OpSummary& op = pipeline.summary.ops.emplace_back(BlankSummary(tree, i));
    reports_items = reports_items || source.now.totals[kFinished] > 0;
    finished_items = finished_items || added[kFinished] > 0;
    if (tree.is_inline(i)) continue;
    const double in_states = added[kFree] + added[kStarved] + added[kBlocked];
    const double seconds = added[kSampledSeconds];
    if (in_states <= 0 || seconds <= 0) {
      lacks_states = true;
      continue;
    }
    pipeline.summary.seconds = std::min(in_states, seconds);
    op.free = added[kFree] / in_states;
    op.starved = added[kStarved] / in_states;
    op.blocked = added[kBlocked] / in_states;
    op.mean_size = added[kOccupancy] / pipeline.summary.seconds;
    op.growth = added[kGrowth];
    if (added[kFinished] > 0) op.items_per_second = added[kFinished] / seconds;
    if (added[kBusy] > 0 && added[kWorkerSeconds] > 0) {
      op.busy = std::min(busy[i] / added[kWorkerSeconds], 1.0);
    }
  }
  pipeline.rests = reports_items && !finished_items;
  pipeline.fault = lacks_states && pipeline.summary.seconds > 0 ? kCutShort : FaultOf(tree);
}

}  // namespace

std::vector<LivePipeline> SummarizePipelines(const Window& window) {
  std::map<std::string, LiveOps> by_name;
  for (const auto& [key, source] : window.sources(SourceKind::kOp)) {
    LiveOps& ops = by_name[key.name];
    if (!source.last_alive.alive) continue;
    // A pipeline may have been built again with other ops, and only the last ones count.
    const double newest = ops.empty() ? kForever : ops.begin()->second.source->readings_since_alive;
    if (source.readings_since_alive < newest) ops.clear();
    if (source.readings_since_alive <= newest) ops[key.op_id] = {&key, &source};
  }
  std::vector<LivePipeline> pipelines;
  for (auto& [name, ops] : by_name) {
    LivePipeline& pipeline = pipelines.emplace_back();
    pipeline.name = name;
    pipeline.alive = !ops.empty() && ops.begin()->second.source->now.alive;
    auto tree = MakeTree(ops);
    if (ops.empty()) {
      pipeline.fault = "it closed before its ops were seen";
    } else if (LacksAnOp(ops)) {
      pipeline.fault = kCutShort;
    } else if (!tree.ok()) {
      pipeline.fault = tree.status().message();
    } else {
      pipeline.summary.tree = *std::move(tree);
      Summarize(ops, pipeline);
    }
  }
  return pipelines;
}

}  // namespace stallmeter::internal
