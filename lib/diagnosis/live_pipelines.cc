#include "diagnosis/live_pipelines.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "diagnosis/words.h"
#include "subjects/pipeline/metrics.h"

namespace stallmeter::internal {
namespace {

using LiveOp = Followed<OpEvidence>::value_type;
using LiveOps = std::map<int, const LiveOp*>;

// Samples come at random, and may be held up for a moment.
double StaleAfter(double sample_interval) { return std::max(2.0, 4 * sample_interval); }

bool LacksAnOp(const LiveOps& ops) {
  return std::ranges::any_of(ops, [&](const auto& entry) {
    const OpEvidence::Place& place = entry.second->second.place;
    return !place.known || (place.parent_id && !ops.contains(*place.parent_id));
  });
}

Result<OpTree> MakeTree(const LiveOps& ops) {
  std::map<int, std::vector<int>> inputs;
  for (const auto& [id, op] : ops) {
    if (const auto parent = op->second.place.parent_id) inputs[*parent].push_back(id);
  }
  std::vector<OpNode> nodes;
  for (const auto& [id, op] : ops) {
    const OpEvidence::Place& place = op->second.place;
    nodes.push_back({id, op->first.type, static_cast<int>(std::clamp(place.workers, 0.0, 1e9)),
                     static_cast<QueueSize>(std::clamp(place.capacity, 0.0, 4e9)), inputs[id]});
  }
  return OpTree::Make(std::move(nodes));
}

// An inline op's work is done by the workers of the op that runs it.
std::vector<double> BusySeconds(const OpTree& tree, const LiveOps& ops) {
  std::vector<double> busy(tree.size());
  for (std::size_t i = 0; i < tree.size(); ++i) {
    busy[tree.is_inline(i) ? *tree.reader(i) : i] +=
        ops.at(tree.op(i).id)->second.window.busy_seconds;
  }
  return busy;
}

void Summarize(const LiveOps& ops, double sample_interval, LivePipeline& pipeline) {
  const OpTree& tree = pipeline.summary.tree;
  const std::vector<double> busy = BusySeconds(tree, ops);
  bool reports_items = false;
  bool finished_items = false;
  bool lacks_states = false;
  double unsampled = kForever;
  for (std::size_t i = 0; i < tree.size(); ++i) {
    const Windowed<OpEvidence>& evidence = ops.at(tree.op(i).id)->second;
    const OpEvidence::Totals& added = evidence.window;
    OpSummary& op = pipeline.summary.ops.emplace_back(BlankSummary(tree, i));
    reports_items = reports_items || evidence.now.totals.items > 0;
    finished_items = finished_items || added.items > 0;
    unsampled = std::min(unsampled, evidence.unsampled_seconds);
    if (tree.is_inline(i)) continue;
    const double in_states = added.state_seconds();
    if (in_states <= 0 || added.open_seconds <= 0) {
      lacks_states = true;
      continue;
    }
    pipeline.summary.seconds = std::min(in_states, added.open_seconds);
    op.free = added.free_seconds / in_states;
    op.starved = added.starved_seconds / in_states;
    op.blocked = added.blocked_seconds / in_states;
    op.mean_size = added.occupancy_seconds / pipeline.summary.seconds;
    op.growth = added.queue_growth;
    if (added.items > 0) op.items_per_second = added.items / added.open_seconds;
    if (added.busy_seconds > 0 && added.worker_seconds > 0) {
      op.busy = std::min(busy[i] / added.worker_seconds, 1.0);
    }
  }
  pipeline.rests = reports_items && !finished_items;
  pipeline.unreadable = unsampled >= StaleAfter(sample_interval);
  pipeline.fault = lacks_states && pipeline.summary.seconds > 0 ? kCutShort : FaultOf(tree);
  if (pipeline.unreadable) {
    pipeline.fault = Cat("its queues could not be read for ", Duration(unsampled),
                         ", as when a queue_size callback fails or hangs");
  }
}

LivePipeline ToPipeline(const std::string& name, const LiveOps& ops, double sample_interval) {
  LivePipeline pipeline;
  pipeline.name = name;
  pipeline.alive = !ops.empty() && ops.begin()->second->second.now.alive;
  auto tree = MakeTree(ops);
  if (ops.empty()) {
    pipeline.fault = "it closed before its ops were seen";
  } else if (LacksAnOp(ops)) {
    pipeline.fault = kCutShort;
  } else if (!tree.ok()) {
    pipeline.fault = tree.status().message();
  } else {
    pipeline.summary.tree = *std::move(tree);
    Summarize(ops, sample_interval, pipeline);
  }
  return pipeline;
}

bool IsLoaders(const LiveOp* op) {
  const auto id = static_cast<std::size_t>(op->first.id);
  return id < std::size(pipeline_metrics::kLoaderOps) &&
         op->first.type == pipeline_metrics::kLoaderOps[id];
}

// A pipeline may have been built again with other ops, and only the last ones count.
std::vector<const LiveOp*> Latest(std::vector<const LiveOp*> ops) {
  double newest = kForever;
  for (const LiveOp* op : ops) newest = std::min(newest, op->second.looks_since_alive);
  std::erase_if(ops, [&](const LiveOp* op) {
    return newest == kForever || op->second.looks_since_alive > newest;
  });
  return ops;
}

void AddPipelines(const std::string& name, const std::vector<const LiveOp*>& all,
                  double sample_interval, std::vector<LivePipeline>& pipelines) {
  LiveOps own;
  LiveOps loaders;
  bool clash = false;
  for (const LiveOp* op : Latest(all))
    clash = !(IsLoaders(op) ? loaders : own).emplace(op->first.id, op).second || clash;
  // The two may have an op in common, such as a consumer.
  const bool both = loaders.size() == 2 && (own.contains(0) || own.contains(1));
  for (const auto& [id, op] : loaders) {
    const auto feeds_it = [id = id](const auto& other) {
      return other.second->second.place.parent_id == id;
    };
    if (!both || id == 0 || std::ranges::any_of(own, feeds_it)) own.emplace(id, op);
  }
  pipelines.push_back(ToPipeline(name, own, sample_interval));
  if (clash) pipelines.back().fault = "two pipelines with different ops have its name";
  if (both) pipelines.push_back(ToPipeline(name, loaders, sample_interval));
}

}  // namespace

std::vector<LivePipeline> SummarizePipelines(const Followed<OpEvidence>& ops,
                                             double sample_interval) {
  std::vector<LivePipeline> pipelines;
  for (auto op = ops.begin(); op != ops.end();) {
    const std::string& name = op->first.pipeline;
    std::vector<const LiveOp*> named;
    for (; op != ops.end() && op->first.pipeline == name; ++op) named.push_back(&*op);
    AddPipelines(name, named, sample_interval, pipelines);
  }
  return pipelines;
}

}  // namespace stallmeter::internal
