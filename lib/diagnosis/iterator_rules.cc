#include "diagnosis/iterator_rules.h"

#include "base/text.h"
#include "diagnosis/loop_stalls.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

// Of the longest wait in its loop.
constexpr double kFairPart = 1.0 / 3;

bool JudgeTooLittle(const LoopIterator& iterator, const RankEvidence& rank, Finding& finding) {
  const IteratorHistory& evidence = iterator.evidence;
  const double seconds = rank.training.window.seconds();
  const double calls_ever = evidence.now.totals.calls;
  const bool called = evidence.in_call() || evidence.window.calls > 0;
  if (!called && !evidence.in_epoch()) {
    Conclude(finding, Verdict::kIdle, "No epoch is open, and no call finished in the window.");
  } else if (calls_ever < kLeastSteps && !rank.resting) {
    Conclude(finding, Verdict::kUnknown,
             Cat("Start-up: ", Counted(calls_ever, "call"), " so far."));
  } else if (!called) {
    Conclude(finding, Verdict::kUnknown,
             Cat("Too little evidence: no call in the window",
                 iterator.loop->wait > 0 ? ", while another iterator runs" : "", '.'));
  } else if (calls_ever < kLeastSteps || seconds < kLeastSeconds) {
    Conclude(finding, Verdict::kUnknown,
             Cat("Too little evidence: ", Counted(evidence.window.calls, "call"), " in ",
                 Duration(seconds), '.'));
  } else {
    return false;
  }
  return true;
}

bool WaitsAtEpochStarts(const IteratorEvidence::Totals& added) {
  return added.first_call_seconds > added.busy_seconds / 2 && added.calls > 2 * added.epochs;
}

// A loop's waits add up, and each iterator that holds a fair part of the sum has the verdict.
void JudgeWait(const LoopIterator& iterator, double seconds, Finding& finding) {
  const Loop& loop = *iterator.loop;
  const std::optional<DeviceUse>& device = loop.device.busiest;
  const double all = std::max(loop.wait, iterator.wait);
  std::string waiting = Cat("The job waited for this input ", Percent(iterator.wait),
                            " of the last ", Duration(seconds));
  if (all - iterator.wait >= 0.005) waiting += Cat(", and for all its inputs ", Percent(all));
  waiting += '.';
  JudgeShares(all, waiting, device, finding);
  if (finding.verdict != Verdict::kInputBound) return;

  if (loop.longest_wait != nullptr && iterator.wait < kFairPart * loop.longest_wait->wait &&
      VerdictOnShares(iterator.wait, device) != Verdict::kInputBound) {
    return Conclude(
        finding, Verdict::kOk,
        Cat(waiting, " It waits more for the iterator ", OneLine(loop.longest_wait->name), '.'));
  }
  *finding.loss *= iterator.wait / all;
  AddEvidence(finding, Cat("The loss is at most ", Percent(*finding.loss), '.'));
  if (WaitsAtEpochStarts(iterator.evidence.window)) {
    finding.cause = Cause::kEpochStart;
    AddEvidence(finding, "Most of the wait is the first call of each epoch.");
  }
}

bool JudgeFailures(const IteratorEvidence::Totals& added, Finding& finding) {
  if (!AreManyFailures(added.errors, added.calls)) return false;
  Conclude(finding, Cause::kErrors, added.errors / added.calls, "The input fails.");
  return true;
}

void SayFaults(const LoopIterator& iterator, const RuleSettings& settings, Finding& finding) {
  const IteratorEvidence::Totals& added = iterator.evidence.window;
  if (added.errors > 0)
    SayFailure(finding,
               Cat(Rounded(added.errors), " of ", Counted(added.calls, "call"), " failed."));
  if (iterator.evidence.seconds_since_abandoned < settings.window)
    SayFailure(finding, "A process ended in the middle of an epoch.");
  SayDeviceFailures(iterator.loop->device.busiest, finding);
}

}  // namespace

Judged JudgeIterator(const LoopIterator& iterator, const Loops& rank, const std::deque<Loops>& job,
                     const RuleSettings& settings) {
  const IteratorHistory& evidence = iterator.evidence;
  const Window& window = rank.rank.training.window;
  Judged judged = {{},
                   window.seconds(),
                   evidence.now.alive,
                   evidence.now.totals.calls - evidence.now.totals.errors};
  judged.trend = [&iterator, &window] {
    return TrendOf(iterator.evidence, window, iterator.loop->device.busiest,
                   [](const auto& added) { return std::pair(added.calls, added.call_seconds); });
  };
  Finding& finding = judged.finding;
  finding.subject = Cat("iterator/", iterator.name);

  const bool too_little = JudgeTooLittle(iterator, rank.rank, finding);
  if (!too_little) {
    finding.input_wait = iterator.wait;
    finding.per_second = evidence.window.calls / window.seconds();
    if (evidence.window.calls > 0)
      finding.mean_seconds = evidence.window.call_seconds / evidence.window.calls;
  }
  if (!JudgeLoopStall(iterator, rank, job, settings, finding) &&
      !JudgeFailures(evidence.window, finding) && !too_little) {
    JudgeWait(iterator, window.seconds(), finding);
  }
  SayFaults(iterator, settings, finding);
  return judged;
}

}  // namespace stallmeter::internal
