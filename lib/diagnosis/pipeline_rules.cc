#include "diagnosis/pipeline_rules.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "diagnosis/live_pipelines.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

bool CanJudge(const LivePipeline& pipeline) {
  return pipeline.fault.empty() && pipeline.summary.seconds >= kLeastSeconds;
}

std::string WhyNot(const LivePipeline& pipeline) {
  return pipeline.fault.empty() ? "it has hardly been sampled" : pipeline.fault;
}

void NameOp(const OpSummary& op, Finding& finding) {
  finding.slow_op_id = op.id;
  finding.slow_op_type = op.type;
}

// The root is named where the input is not the limit.
void NameSlowOp(const PipelineSummary& pipeline, const SlowOp& slow, Finding& finding) {
  const OpSummary& root = pipeline.ops.back();
  if (finding.verdict != Verdict::kInputBound) return NameOp(root, finding);
  NameOp(pipeline.ops[slow.index], finding);
  AddEvidence(finding, slow.evidence);
  if (!finding.cause) finding.cause = Cause::kSlowOp;
  std::optional<double> host_busy = root.capacity == 0 ? root.busy : std::nullopt;
  if (finding.input_wait) host_busy = 1 - *finding.input_wait;
  finding.advice = Advise(pipeline, slow.index, std::max(host_busy, finding.device_busy));
}

void NameHungOp(const PipelineSummary& pipeline, Finding& finding) {
  const SlowOp slow = FindSlowOp(pipeline);
  const OpSummary& op = pipeline.ops[slow.index];
  NameOp(op, finding);
  // A consumer that waits while items lie ready takes them in order.
  const bool holds_up_the_order =
      op.workers > 1 && op.mean_size >= 1 && pipeline.ops.back().starved < 0.5;
  AddEvidence(finding, holds_up_the_order
                           ? Cat("One worker of ", OpName(op), " holds up the order: about ",
                                 Counted(std::round(op.mean_size), "item"),
                                 " from the others wait behind it.")
                           : slow.evidence);
}

// The iterator knows how long the job waits, and the queues know for which op.
void Explain(const LivePipeline& pipeline, const IteratorEvidence& iterator, Finding& finding) {
  const Verdict verdict = finding.verdict;
  const bool input_bound = verdict == Verdict::kInputBound;
  if (!CanJudge(pipeline)) {
    if (input_bound || pipeline.unreadable)
      finding.limits.push_back(Cat("No op is named: ", WhyNot(pipeline), '.'));
  } else if (finding.cause == Cause::kInput) {
    // Only if the stall fills enough of the window to show in it.
    if (iterator.quiet_at_least > pipeline.summary.seconds / 2)
      NameHungOp(pipeline.summary, finding);
  } else if (input_bound || verdict == Verdict::kDeviceBound || verdict == Verdict::kHostBound ||
             verdict == Verdict::kOk) {
    const SlowOp slow = FindSlowOp(pipeline.summary);
    if (slow.keeps_up && finding.cause == Cause::kEpochStart) {
      finding.limits.emplace_back("No op is named: once an epoch is under way, they keep up.");
    } else {
      NameSlowOp(pipeline.summary, slow, finding);
    }
  }
}

Finding JudgeWith(const LivePipeline& pipeline, const IteratorEvidence& iterator,
                  Finding& consumer) {
  Explain(pipeline, iterator, consumer);
  Finding own = consumer;
  own.partner = consumer.subject;
  consumer.partner = "pipeline/" + pipeline.name;
  own.input_wait = own.per_second = own.mean_seconds = std::nullopt;
  return own;
}

Finding JudgeAlone(const LivePipeline& pipeline, const Loops& rank) {
  Finding finding;
  if ((pipeline.rests && !pipeline.unreadable) ||
      (!pipeline.alive && pipeline.summary.seconds == 0)) {
    Conclude(finding, Verdict::kIdle, "No op finished an item in the window.");
  } else if (!CanJudge(pipeline)) {
    Conclude(finding, Verdict::kUnknown, Cat("Too little evidence: ", WhyNot(pipeline), '.'));
  } else {
    JudgeQueues(pipeline.summary, rank.devices.OfLoop({}).busiest, finding);
    finding.limits.emplace_back("No iterator has its name, so the wait itself is not measured.");
  }
  return finding;
}

// Of two with one name, the job's own says more, unless only the DataLoader's is behind.
void KeepOneOfEachName(std::vector<LivePipeline>& pipelines) {
  const auto is_behind = [](const LivePipeline& each) {
    return CanJudge(each) && !FindSlowOp(each.summary).keeps_up;
  };
  for (std::size_t i = 1; i < pipelines.size(); ++i) {
    LivePipeline& own = pipelines[i - 1];
    if (own.name == pipelines[i].name && !is_behind(own) && is_behind(pipelines[i]))
      std::swap(own, pipelines[i]);
  }
  const auto same_name = [](const LivePipeline& a, const LivePipeline& b) {
    return a.name == b.name;
  };
  pipelines.erase(std::unique(pipelines.begin(), pipelines.end(), same_name), pipelines.end());
}

}  // namespace

void JudgeQueues(const PipelineSummary& pipeline, const std::optional<DeviceUse>& device,
                 Finding& finding) {
  const SlowOp slow = FindSlowOp(pipeline);
  JudgeShares(slow.consumer_wait, slow.supply, device, finding);
  NameSlowOp(pipeline, slow, finding);
}

void JudgePipelines(const Loops& rank, const RuleSettings& settings, std::deque<Judged>& judged) {
  const std::vector<LoopIterator>& iterators = rank.iterators;
  const std::size_t first = judged.size() - iterators.size();
  std::vector<LivePipeline> pipelines =
      SummarizePipelines(rank.rank.training.all<OpEvidence>(), settings.sample_interval);
  KeepOneOfEachName(pipelines);
  const bool only_pair = pipelines.size() == 1 && iterators.size() == 1;
  for (LivePipeline& pipeline : pipelines) {
    const std::size_t index =
        only_pair ? 0
                  : std::ranges::lower_bound(iterators, pipeline.name, {}, &LoopIterator::name) -
                        iterators.begin();
    const bool paired =
        only_pair || (index < iterators.size() && iterators[index].name == pipeline.name);
    Finding finding =
        paired ? JudgeWith(pipeline, iterators[index].evidence, judged[first + index].finding)
               : JudgeAlone(pipeline, rank);
    finding.subject = "pipeline/" + pipeline.name;
    finding.ops = std::move(pipeline.summary.ops);
    judged.push_back({std::move(finding), rank.rank.training.window.seconds()});
  }
}

}  // namespace stallmeter::internal
