#include <algorithm>
#include <map>

#include "base/text.h"
#include "diagnosis/live_pipelines.h"
#include "diagnosis/rules.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

using Iterators = std::map<std::string_view, const Source*>;

// Where one name runs on the host and on a device, the job waits only for the device's.
Iterators IteratorsOf(const Window& window) {
  Iterators iterators;
  for (const auto& [key, source] : window.sources(SourceKind::kIterator)) {
    const bool has_run = source.now.totals[kFinished] > 0;
    if (!has_run && !source.now.alive) continue;
    const auto entry = iterators.try_emplace(iterators.end(), key.name, &source);
    const bool other_has_run = entry->second->now.totals[kFinished] > 0;
    if (has_run && (!other_has_run || !key.detail.starts_with("cpu"))) entry->second = &source;
  }
  return iterators;
}

class JobRules {
 public:
  explicit JobRules(const RankEvidence& rank) : rank_(rank) {
    double longest = 0;
    for (const auto& [name, iterator] : iterators_) {
      const double wait = Wait(*iterator);
      total_wait_ += wait;
      if (wait > longest) longest_wait_ = name;
      longest = std::max(longest, wait);
      least_quiet_ = std::min(least_quiet_, iterator->quiet_at_least);
      any_call_open_ = any_call_open_ || iterator->now.gauges[kOpen] > 0;
    }
  }

  void Judge(std::deque<Judged>& judged) const {
    std::map<std::string_view, Judged*> by_iterator;
    for (const auto& [name, iterator] : iterators_) {
      Judged& next = judged.emplace_back(Judged{{}, iterator, &rank_});
      JudgeIterator(name, *iterator, next.finding);
      by_iterator.emplace_hint(by_iterator.end(), name, &next);
    }
    std::vector<LivePipeline> pipelines = SummarizePipelines(rank_.window);
    for (LivePipeline& pipeline : pipelines) {
      const bool only_pair = pipelines.size() == 1 && by_iterator.size() == 1;
      const auto consumer = only_pair ? by_iterator.begin() : by_iterator.find(pipeline.name);
      Finding finding = consumer == by_iterator.end() ? JudgeAlone(pipeline)
                                                      : JudgeWith(pipeline, *consumer->second);
      finding.subject = "pipeline/" + pipeline.name;
      finding.ops = std::move(pipeline.summary.ops);
      judged.push_back({std::move(finding), nullptr, &rank_});
    }
  }

 private:
  double Wait(const Source& iterator) const {
    const double seconds = rank_.window.seconds();
    if (seconds <= 0) return 0;
    // Copies with equal labels add up, and their lifetimes show how many ran at once.
    double copies = iterator.most_open_epochs;
    if (copies > 1) {
      const double at_work = std::max(rank_.window.SecondsAtWork(iterator), kLeastSeconds);
      copies = std::clamp(iterator.window[kLifetime] / at_work, 1.0, copies);
    }
    return std::min(iterator.window[kBusy] / (seconds * copies), 1.0);
  }

  bool JudgeStall(const Source& iterator, Finding& finding) const {
    const Reading& now = iterator.now;
    const bool in_call = now.gauges[kOpen] > 0;
    if (!in_call && now.gauges[kOpenEpochs] == 0) return false;
    const double steps = std::max(now.totals[kFinished] - 1, 1.0);
    const double limit = rank_.StallLimit(iterator.stepping_seconds / steps);
    if (iterator.quiet_at_least < limit) return false;
    // Another iterator, for validation say, or a device at work shows that the job goes on.
    if (!in_call && (least_quiet_ < limit || any_call_open_)) return false;
    if (const auto& device = rank_.device; device && device->quiet_at_most < limit &&
                                           (!in_call || device->busy >= kDeviceBoundShare)) {
      return false;
    }

    const std::string quiet = Duration(iterator.quiet_at_least);
    if (in_call) {
      finding.stalled_in = "input";
      Conclude(finding, Verdict::kStalled, Cat("The input has returned nothing for ", quiet, '.'));
    } else if (const auto device = rank_.StuckDevice(limit)) {
      finding.stalled_in = "device";
      Conclude(finding, Verdict::kStalled,
               Cat("No input has been asked for in ", quiet, ", and the device ", *device,
                   " has work that does not finish."));
    } else {
      finding.stalled_in = "consumer";
      Conclude(finding, Verdict::kStalled,
               Cat("The consumer has not asked for input in ", quiet, ", in an open epoch."));
    }
    return true;
  }

  bool JudgeTooLittle(const Source& iterator, Finding& finding) const {
    const bool in_call = iterator.now.gauges[kOpen] > 0;
    const double calls_ever = iterator.now.totals[kFinished];
    const bool called = in_call || iterator.window[kFinished] > 0;
    if (!called && iterator.now.gauges[kOpenEpochs] == 0) {
      Conclude(finding, Verdict::kIdle, "No epoch is open, and no call finished in the window.");
    } else if (calls_ever < kLeastSteps && !rank_.window.resting()) {
      Conclude(finding, Verdict::kUnknown,
               Cat("Start-up: ", Counted(calls_ever, "call"), " so far."));
    } else if (!called) {
      Conclude(finding, Verdict::kUnknown,
               Cat("Too little evidence: no call in the window",
                   longest_wait_ ? ", while another iterator runs" : "", '.'));
    } else if (calls_ever < kLeastSteps || rank_.window.seconds() < kLeastSeconds) {
      Conclude(finding, Verdict::kUnknown,
               Cat("Too little evidence: ", Counted(iterator.window[kFinished], "call"), " in ",
                   Duration(rank_.window.seconds()), '.'));
    } else {
      return false;
    }
    return true;
  }

  void JudgeIterator(std::string_view name, const Source& iterator, Finding& finding) const {
    finding.subject = Cat("iterator/", name);
    const bool stalled = JudgeStall(iterator, finding);
    Finding lesser;
    if (JudgeTooLittle(iterator, stalled ? lesser : finding)) return;

    const Totals& added = iterator.window;
    const double wait = Wait(iterator);
    finding.input_wait = wait;
    finding.per_second = added[kFinished] / rank_.window.seconds();
    if (added[kFinished] > 0) finding.mean_seconds = added[kCallSeconds] / added[kFinished];
    if (stalled) return;

    const std::string waiting = Cat("The job waited for this input ", Percent(wait),
                                    " of the last ", Duration(rank_.window.seconds()), '.');
    JudgeShares(wait, waiting, rank_.device, finding);
    if (finding.verdict == Verdict::kHostBound && longest_wait_ != name) {
      Finding together;
      JudgeShares(total_wait_, "", rank_.device, together);
      if (together.verdict == Verdict::kInputBound) {
        Conclude(finding, Verdict::kOk,
                 Cat(waiting, " It waits more for the iterator ", OneLine(*longest_wait_), '.'));
      }
    }
    if (finding.verdict == Verdict::kInputBound && WaitsAtEpochStarts(iterator)) {
      finding.evidence += " Most of the wait is the first call of each epoch.";
    }
  }

  static bool WaitsAtEpochStarts(const Source& iterator) {
    return iterator.window[kFirstCallSeconds] > iterator.window[kBusy] / 2;
  }

  static bool CanJudge(const LivePipeline& pipeline) {
    return pipeline.fault.empty() && pipeline.summary.seconds >= kLeastSeconds;
  }

  static std::string WhyNot(const LivePipeline& pipeline) {
    return pipeline.fault.empty() ? "it has hardly been sampled" : pipeline.fault;
  }

  // The iterator knows how long the job waits, and the queues know for which op.
  static Finding JudgeWith(const LivePipeline& pipeline, Judged& consumer) {
    Finding& finding = consumer.finding;
    const bool input_bound = finding.verdict == Verdict::kInputBound;
    if (!CanJudge(pipeline)) {
      if (input_bound) finding.limits.push_back(Cat("No op is named: ", WhyNot(pipeline), '.'));
    } else if (finding.stalled_in == "input") {
      // Only if the stall fills enough of the window to show in it.
      if (consumer.source->quiet_at_least > pipeline.summary.seconds / 2) {
        NameSlowOp(pipeline.summary, FindSlowOp(pipeline.summary), finding);
      }
    } else if (finding.verdict >= Verdict::kDeviceBound) {
      const SlowOp slow = FindSlowOp(pipeline.summary);
      if (input_bound && slow.keeps_up && WaitsAtEpochStarts(*consumer.source)) {
        finding.limits.emplace_back("No op is named: once an epoch is under way, they keep up.");
      } else {
        NameSlowOp(pipeline.summary, slow, finding);
      }
    }
    Finding own = finding;
    own.partner = finding.subject;
    finding.partner = "pipeline/" + pipeline.name;
    own.input_wait = own.per_second = own.mean_seconds = std::nullopt;
    return own;
  }

  Finding JudgeAlone(const LivePipeline& pipeline) const {
    Finding finding;
    if (pipeline.rests || (!pipeline.alive && pipeline.summary.seconds == 0)) {
      Conclude(finding, Verdict::kIdle, "No op finished an item in the window.");
    } else if (!CanJudge(pipeline)) {
      Conclude(finding, Verdict::kUnknown, Cat("Too little evidence: ", WhyNot(pipeline), '.'));
    } else {
      JudgeQueues(pipeline.summary, rank_.device, finding);
      finding.limits.emplace_back("No iterator has its name, so the wait itself is not measured.");
    }
    return finding;
  }

  const RankEvidence& rank_;
  const Iterators iterators_ = IteratorsOf(rank_.window);
  double total_wait_ = 0;
  std::optional<std::string_view> longest_wait_;  // The iterator's name.
  double least_quiet_ = kForever;
  bool any_call_open_ = false;
};

}  // namespace

void JudgeJob(const RankEvidence& rank, std::deque<Judged>& judged) {
  JobRules(rank).Judge(judged);
}

}  // namespace stallmeter::internal
