#include <algorithm>

#include "base/text.h"
#include "diagnosis/rules.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

constexpr double kMostRejected = 0.01;
// A healthy queue comes and goes by a few requests, or by a batch or two.
constexpr double kLeastGrowth = 4;
constexpr double kBatchesOfGrowth = 2;
constexpr double kGrowthShare = 0.02;

double Mean(const Totals& totals, TotalIndex sum, TotalIndex count) {
  return totals[count] > 0 ? totals[sum] / totals[count] : 0;
}

double Ended(const Totals& totals) {
  return totals[kFinished] + totals[kRejected] + totals[kCancelled];
}

bool JudgeStall(const RankEvidence& rank, const Source& model, Finding& finding) {
  const Totals& ever = model.now.totals;
  const double running = model.now.gauges[kOpen];
  const double open = running + ever[kGrowth];
  const double run = Mean(ever, kBusy, kFinished) - Mean(ever, kQueueSeconds, kDequeued);
  const double limit =
      rank.StallLimit(ever[kOutputs] > 0 ? Mean(ever, kOutputSeconds, kOutputs) : run);
  if (open == 0 || model.now.gauges[kOldestAge] == 0 || model.quiet_at_least < limit) return false;
  const auto device = rank.StuckDevice(limit);
  // One long request may keep a device at work all the while.
  if (running > 0 && !device && rank.device && rank.device->quiet_at_most < limit &&
      rank.device->busy >= kDeviceBoundShare) {
    return false;
  }
  finding.stalled_in = running == 0 ? "queue" : (device ? "device" : "consumer");
  std::string where = "none has left the queue";
  if (running > 0) {
    where = device ? Cat("the device ", *device, " has work that does not finish")
                   : "the code that runs them does not return";
  }
  Conclude(finding, Verdict::kStalled,
           Cat("With ", Counted(open, "request"), " open, there has been no progress for ",
               Duration(model.quiet_at_least), ": ", where, '.'));
  return true;
}

bool JudgeBacklog(const Source& model, Finding& finding) {
  const Totals& added = model.window;
  if (added[kRejected] > kMostRejected * Ended(added)) {
    Conclude(finding, Verdict::kBacklogged,
             Cat(Percent(added[kRejected] / Ended(added)), " of ", Counted(Ended(added), "request"),
                 " were rejected."));
    return true;
  }
  const double wander =
      std::max({kLeastGrowth, kBatchesOfGrowth * Mean(added, kBatchedRequests, kBatches),
                kGrowthShare * added[kDequeued]});
  // Callers who give up keep a long queue from growing.
  const double queue = model.now.totals[kGrowth];
  if (std::min(added[kGrowth] + added[kCancelled], queue) <= wander) return false;
  const Totals& known = added[kFinished] > 0 ? added : model.now.totals;
  const double queued = Mean(known, kQueueSeconds, kDequeued);
  const double run = std::max(Mean(known, kBusy, kFinished) - queued, 0.0);
  // Those still in the queue are in no mean yet. A stream's age, though, is not time queued.
  const double longest = added[kOutputs] > 0 ? 0 : model.now.gauges[kOldestAge] - run;
  const double wait = std::max(queued, longest / 2);
  if (wait <= run || known[kFinished] == 0) return false;
  const std::string growth =
      added[kGrowth] > wander
          ? Cat("the queue grew by ", Rounded(added[kGrowth]), " to ")
          : Cat(Rounded(added[kCancelled]), " were cancelled, with a queue of ");
  Conclude(finding, Verdict::kBacklogged,
           Cat("Requests queue for about ", Duration(wait), " and run for ", Duration(run),
               ", and ", growth, Rounded(queue), '.'));
  return true;
}

void JudgeModel(const RankEvidence& rank, const Source& model, Finding& finding) {
  if (!model.now.whole) {
    return Conclude(finding, Verdict::kUnknown, Cat("Too little evidence: ", kCutShort, '.'));
  }
  const Totals& added = model.window;
  const Totals& ever = model.now.totals;
  const double open = model.now.gauges[kOpen] + ever[kGrowth];
  if (rank.window.timed() && rank.window.seconds() >= kLeastSeconds) {
    finding.per_second = added[kFinished] / rank.window.seconds();
  }
  if (added[kFinished] > 0) finding.mean_seconds = Mean(added, kBusy, kFinished);

  if (JudgeStall(rank, model, finding)) return;
  if (open == 0 && Ended(added) == 0) {
    return Conclude(finding, Verdict::kIdle, "No request is open, and none ended in the window.");
  }
  if (Ended(ever) + ever[kOutputs] < kLeastSteps) {
    return Conclude(finding, Verdict::kUnknown,
                    Cat("Start-up: ", Counted(Ended(ever), "request"), " ended so far."));
  }
  const bool device_bound = JudgeDevice(rank.device, finding);
  if (JudgeBacklog(model, finding)) {
    if (device_bound) {
      finding.evidence += Cat(" The device ", OneLine(finding.device), " is at its limit.");
    }
  } else if (device_bound) {
    return;
  } else if (added[kFinished] + added[kOutputs] == 0) {
    Conclude(finding, Verdict::kUnknown,
             "Too little evidence: no request was answered in the window.");
  } else if (added[kFinished] == 0) {
    Conclude(finding, Verdict::kOk,
             Cat("The server keeps up: it streamed ", Counted(added[kOutputs], "output"), '.'));
  } else {
    Conclude(finding, Verdict::kOk,
             Cat("The server keeps up: it answered ", Counted(added[kFinished], "request"), " in ",
                 Duration(Mean(added, kBusy, kFinished)), " each. The mean time in the queue was ",
                 Duration(Mean(added, kQueueSeconds, kDequeued)), '.'));
  }
}

}  // namespace

void JudgeModels(const RankEvidence& rank, std::deque<Judged>& judged) {
  for (const auto& [key, model] : rank.window.sources(SourceKind::kModel)) {
    if (!model.now.alive && Ended(model.now.totals) == 0) continue;
    Finding& finding = judged.emplace_back(Judged{{}, &model, &rank}).finding;
    finding.subject = Cat("model/", key.name, key.detail.empty() ? "" : "/", key.detail);
    JudgeModel(rank, model, finding);
  }
}

}  // namespace stallmeter::internal
