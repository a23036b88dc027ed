#include "diagnosis/model_rules.h"

#include <algorithm>

#include "base/text.h"
#include "diagnosis/backlog.h"
#include "diagnosis/words.h"
#include "subjects/subject_id.h"

namespace stallmeter::internal {
namespace {

using Totals = ModelEvidence::Totals;

// With less of a busy device than this, a model is only a guest there.
constexpr double kFairShareOfDevice = 0.25;
constexpr double kAllPlacesInUse = 0.95;
constexpr double kUsualWaitsInAStall = 3;
constexpr double kUsualWaitsInStarvation = 10;

class ModelRules {
 public:
  ModelRules(const ModelHistory& model, const Window& window, const Devices& devices,
             const RuleSettings& settings, Finding& finding)
      : model_(model), window_(window), devices_(devices), settings_(settings), finding_(finding) {}

  void Judge() {
    if (!model_.complete())
      return Conclude(finding_, Verdict::kUnknown, Cat("Too little evidence: ", kCutShort, '.'));
    if (window_.timed() && window_.seconds() >= kLeastSeconds)
      finding_.per_second = added_.answered() / window_.seconds();
    if (added_.answered() > 0) finding_.mean_seconds = added_.answered_seconds / added_.answered();
    if (work_.busiest) NoteDevice(work_.busiest, finding_);

    if (!JudgeStall() && !JudgeFailures() && !JudgeBacklogAndItsCause() && !JudgeSomeStalled() &&
        !JudgeTooLittle() && !JudgeDevice()) {
      JudgeAnswers();
    }
    SayFaults();
  }

 private:
  double StallLimit() const {
    const double step =
        ever_.outputs > 0 ? ever_.output_seconds / ever_.outputs : ever_.mean_run_seconds();
    return std::max(settings_.StallLimit(step), model_.LongestSoundSilence());
  }

  bool JudgeStall() {
    const bool running = model_.now.running > 0;
    double limit = limit_;
    if (!running &&
        !model_.leaves_some_behind) {  // A batcher may be waiting to fill, as it always has.
      limit =
          std::max(limit, kUsualWaitsInAStall * Ratio(ever_.answered_seconds, ever_.answered()));
    }
    const double quiet = model_.quiet_at_least;
    if (model_.open() == 0 || model_.now.oldest_age == 0 || quiet < limit) return false;
    // One long request may keep a device at work all the while.
    if (running && work_.quiet_at_most < limit) return false;

    const auto stalled = [&](Cause cause, const std::string& where) {
      Conclude(finding_, cause, quiet / std::max(window_.seconds(), quiet),
               Cat("With ", Counted(model_.open(), "request"),
                   " open, there has been no progress for ", Duration(quiet), ": ", where, '.'));
    };
    if (!running) {
      stalled(Cause::kQueue, "none has left the queue");
    } else if (const auto device = devices_.Stuck(work_, limit / 2)) {
      stalled(Cause::kDevice,
              Cat("the device ", OneLine(*device), " has work that does not finish"));
    } else {
      stalled(Cause::kConsumer, "the code that runs them does not return");
    }
    return true;
  }

  bool JudgeFailures() {
    if (!AreManyFailures(added_.failed(), added_.ended())) return false;
    const double most = std::max({added_.errors, added_.timeouts, added_.lost});
    const Cause cause = most == added_.errors
                            ? Cause::kErrors
                            : (most == added_.timeouts ? Cause::kTimeouts : Cause::kProcessDied);
    const double share = added_.failed() / added_.ended();
    Conclude(finding_, cause, share, Cat(Percent(share), " of requests failed in the window."));
    if (Finding backlog; JudgeBacklog(model_, window_, settings_, backlog))
      AddEvidence(finding_, backlog.evidence);
    return true;
  }

  bool JudgeBacklogAndItsCause() {
    if (!JudgeBacklog(model_, window_, settings_, finding_)) return false;
    if (SomeRunStuck()) finding_.cause = Cause::kLongRequest;
    if (work_.busiest && work_.busiest->busy_with_any >= kDeviceBoundShare) {
      AddEvidence(finding_, Cat("The device ", OneLine(finding_.device), " is at its limit."));
    }
    return true;
  }

  // Where nothing else goes on either, the whole model is about to be judged stalled.
  bool OthersOutlasted(double silence) const {
    return silence - model_.quiet_at_least >= limit_ / 2;
  }
  bool SomeRunStuck() const {
    return model_.running_silence >= limit_ && OthersOutlasted(model_.running_silence);
  }

  bool JudgeSomeStalled() {
    const bool starved = OthersOutlasted(model_.queued_seconds) &&
                         model_.queued_seconds >=
                             std::max(limit_, kUsualWaitsInStarvation * ever_.mean_queue_seconds());
    if (!SomeRunStuck() && !starved) return false;
    // The share of the time that requests ran in which none came to an answer.
    const double loss = SomeRunStuck() && added_.running_seconds > 0
                            ? 1 - added_.run_seconds / added_.running_seconds
                            : 0;
    Conclude(finding_, Cause::kSomeRequests,
             std::max(loss, 1 / std::max(model_.open() + added_.ended(), 1.0)),
             Cat("Of ", Counted(model_.open(), "open request"),
                 ", at least one has made no progress for ",
                 Duration(SomeRunStuck() ? model_.running_silence : model_.queued_seconds),
                 ", while others go on."));
    if (!SomeRunStuck() && ever_.dequeued > 0) finding_.stalled_in = CauseName(Cause::kQueue);
    return true;
  }

  bool JudgeTooLittle() {
    if (model_.open() == 0 && added_.ended() == 0) {
      Conclude(finding_, Verdict::kIdle, "No request is open, and none ended in the window.");
    } else if (ever_.ended() + ever_.outputs < kLeastSteps) {
      Conclude(finding_, Verdict::kUnknown,
               Cat("Start-up: ", Counted(ever_.ended(), "request"), " ended so far."));
    } else if (added_.ok < added_.failed()) {
      Conclude(finding_, Verdict::kUnknown,
               "Too little evidence: few requests ended, and most of those failed.");
    } else {
      return false;
    }
    return true;
  }

  // A batcher keeps its device busy with any load, and is at its limit only once its places are
  // full.
  double PlacesInUse() const {
    const double batch = Ratio(added_.batched_requests, added_.batches);
    if (batch > 1) return batch;
    return added_.outputs > 0 ? Ratio(added_.running_seconds, added_.seconds_in_use) : 0;
  }
  double Places() const {
    return std::max(model_.most_running,
                    Ratio(added_.batched_requests + added_.padding, added_.batches));
  }
  bool HasRoom() const {
    const double run = added_.answered() > 0 ? added_.mean_run_seconds() : kForever;
    return PlacesInUse() > 0 && PlacesInUse() < kAllPlacesInUse * Places() &&
           added_.mean_queue_seconds() <= run;
  }

  bool JudgeDevice() {
    if (!work_.busiest) {
      const auto unclaimed = devices_.Unclaimed();
      finding_.limits.push_back(unclaimed
                                    ? Cat("The work on ", OneLine(*unclaimed),
                                          " is not counted, since no request was current for it.")
                                    : "The device is not measured.");
      return false;
    }
    const DeviceUse& device = *work_.busiest;
    if (device.busy_with_any < kDeviceBoundShare || device.busy < kFairShareOfDevice) return false;
    if (device.may_count_launch_gaps) {
      finding_.limits.push_back(Cat(DeviceSentence(device), ' ', kLaunchGaps));
    } else if (HasRoom()) {
      finding_.limits.push_back(Cat(DeviceSentence(device), " Yet it has room: it ran ",
                                    Rounded(PlacesInUse()), " requests at a time, and can run ",
                                    Rounded(Places()), '.'));
    } else if (device.busy >= kDeviceBoundShare) {
      Conclude(finding_, Cause::kCompute, 0, DeviceSentence(device));
    } else {
      Conclude(finding_, Cause::kShared, device.busy_with_any - device.busy,
               Cat("The device ", OneLine(device.name), " was busy ", Percent(device.busy_with_any),
                   " of the time, and ", Percent(device.busy), " with this model's work."));
    }
    return finding_.verdict == Verdict::kDeviceBound;
  }

  void JudgeAnswers() {
    // A first output alone does not show that a stream flows.
    const bool streams = added_.outputs > added_.streams;
    if (streams && added_.answered() == 0) {
      Conclude(finding_, Verdict::kOk,
               Cat("The server keeps up: it streamed ", Counted(added_.outputs, "output"), '.'));
    } else if (added_.answered() == 0) {
      Conclude(finding_, Verdict::kUnknown,
               "Too little evidence: no request was answered in the window.");
    } else if (!streams && added_.cancelled > added_.answered()) {
      Conclude(finding_, Verdict::kUnknown,
               Cat("Callers gave up on ", Percent(added_.cancelled / added_.ended()),
                   " of the requests."));
      finding_.limits.emplace_back(
          "Ending those that took too long as timeout would tell whether the server fails them.");
    } else {
      Conclude(
          finding_, Verdict::kOk,
          Cat("The server keeps up: it answered ", Counted(added_.answered(), "request"), " in ",
              Duration(*finding_.mean_seconds), " each. The mean time in the queue was ",
              Duration(added_.mean_queue_seconds()), '.'));
    }
  }

  void SayFaults() {
    std::string failures;
    for (const auto& [count, what] : {std::pair(added_.errors, " had an error"),
                                      {added_.timeouts, " timed out"},
                                      {added_.lost, " died with a process"}}) {
      if (count > 0) failures += Cat(failures.empty() ? "" : ", and ", Rounded(count), what);
    }
    if (!failures.empty())
      SayFailure(finding_,
                 Cat("Of ", Counted(added_.ended(), "request"), " that ended, ", failures, '.'));
    if (finding_.verdict != Verdict::kStalled && SomeRunStuck()) {
      AddEvidence(finding_, Cat("A request has made no progress for ",
                                Duration(model_.running_silence), '.'));
    }
    SayDeviceFailures(work_.busiest, finding_);
  }

  const ModelHistory& model_;
  const Window& window_;
  const Devices& devices_;
  const RuleSettings& settings_;
  Finding& finding_;
  const Totals& added_ = model_.window;
  const Totals& ever_ = model_.now.totals;
  const DeviceWorkOf work_ = devices_.OfModel(finding_.subject);
  const double limit_ = StallLimit();
};

}  // namespace

void JudgeModels(const RankEvidence& rank, const RuleSettings& settings,
                 std::deque<Judged>& judged) {
  const Window& window = rank.serving.window;
  const Devices devices(rank.serving);
  for (const auto& [key, model] : rank.serving.all<ModelEvidence>()) {
    if (!model.now.alive && model.now.totals.ended() == 0) continue;
    Judged& next = judged.emplace_back(Judged{
        {}, window.seconds(), model.now.alive, model.now.totals.ok + model.now.totals.outputs});
    next.finding.subject = ModelSubject(key.name, key.version);
    next.trend = [&model = model, &window, devices, subject = next.finding.subject] {
      return TrendOf(model, window, devices.OfModel(subject).busiest, [](const Totals& added) {
        return std::pair(added.answered(), added.answered_seconds);
      });
    };
    ModelRules(model, window, devices, settings, next.finding).Judge();
  }
}

}  // namespace stallmeter::internal
