#include "diagnosis/loop_stalls.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

// More than a heartbeat or a logger gives to an accelerator.
constexpr double kDeviceAtWork = 0.25;
constexpr double kLeastEpochs = 2;

class StallRules {
 public:
  StallRules(const LoopIterator& iterator, const Loops& rank, const RuleSettings& settings,
             Finding& finding)
      : iterator_(iterator),
        rank_(rank),
        finding_(finding),
        limit_(settings.StallLimit(evidence_.usual_step_seconds())) {}

  bool InCall() {
    // The device may still be working off what the loop gave it.
    const bool behind_device =
        loop_.device.quiet_at_most < limit_ && DeviceWorks(kDeviceBoundShare);
    if (evidence_.quiet_at_least < limit_ || behind_device) return false;
    return Stalled(Cause::kInput, evidence_.quiet_at_least,
                   Cat("The input has returned nothing for ", Quiet(), '.'));
  }

  bool InEpoch() {
    // Another of its iterators, for validation say, shows that the loop goes on.
    if (loop_.quiet_at_least < limit_ || loop_.in_call || UsesDevice()) return false;
    if (InDevice(evidence_.quiet_at_least)) return true;
    if (FeedsOneThatRests()) return false;
    if (const char* const doubt = WhyItMayHaveBeenLeft()) {
      Conclude(finding_, Verdict::kUnknown,
               Cat("No input has been asked for in ", Quiet(), ", in an open epoch, but ", doubt,
                   ". Either a step hangs, or the loop was left."));
      finding_.limits.emplace_back(
          "A for statement in Python, or an EpochScope in C++, would tell.");
      return true;
    }
    return Stalled(Cause::kConsumer, evidence_.quiet_at_least,
                   Cat("The consumer has not asked for input in ", Quiet(), ", in an open epoch."));
  }

  // Processes with no rank share their series, and one may hang while the others fetch.
  bool InOneOfSeveral() {
    const double seconds = evidence_.longest_quiet;
    if (evidence_.loops.size() < 2 || seconds < limit_ || evidence_.quiet_at_least >= seconds / 2)
      return false;
    const bool in_call = evidence_.now.oldest_call_age >= limit_;
    const auto may_be_in_use = [&](const LoopIterator& other) {
      return other.loop == &loop_ && &other != &iterator_ &&
             other.evidence.quiet_at_most < limit_ && other.evidence.window.calls > 0;
    };
    if (!in_call && (evidence_.now.epoch_scopes < evidence_.now.open_epochs ||
                     std::ranges::any_of(rank_.iterators, may_be_in_use))) {
      return false;
    }
    return Stalled(in_call ? Cause::kInput : Cause::kConsumer, seconds,
                   Cat("One of its ", evidence_.loops.size(), " processes has fetched nothing for ",
                       Duration(seconds), ", in an open epoch."));
  }

  bool BetweenEpochs(const std::deque<Loops>& job) {
    const IteratorEvidence::Totals& ever = evidence_.now.totals;
    const bool told = rank_.epochs_remain == true;
    const bool repeats =
        ever.epochs >= kLeastEpochs && ever.calls >= kLeastSteps && ever.calls > 2 * ever.epochs;
    if (loop_.most_called != &iterator_ || !evidence_.now.alive || !MayGoOn() ||
        !(told ? ever.epochs > 0 : repeats)) {
      return false;
    }
    if (!told && HasTurnedToServing()) return false;
    // A ManualClock has no host, and then only the job's word shows that it should go on.
    const double idle = loop_.all_idle_seconds.value_or(told ? loop_.quiet_at_least : 0);
    const double seconds = std::min(idle, loop_.quiet_at_most);
    const auto worked = [&](const Loops& each) { return each.WorkedWithin(limit_); };
    if (seconds < limit_ || loop_.in_call || HasOpenEpoch() || UsesDevice() ||
        std::ranges::any_of(job, worked))
      return false;
    return InDevice(seconds) ||
           Stalled(Cause::kBetweenEpochs, seconds,
                   Cat("After ", Counted(ever.epochs, "epoch"),
                       ", the loop's thread has done nothing for ", Duration(seconds),
                       told ? ", though epochs remain." : "."));
  }

 private:
  std::string Quiet() const { return Duration(evidence_.quiet_at_least); }
  bool MayGoOn() const { return rank_.epochs_remain.value_or(!rank_.interactive); }
  // An iterator that was only looked at keeps its epoch open for good.
  static bool IsUnderWay(const IteratorEvidence& iterator) {
    return iterator.in_epoch() && iterator.calls_in_epoch() > 1;
  }

  bool HasOpenEpoch() const {
    return loop_.in_epoch && std::ranges::any_of(rank_.iterators, [&](const LoopIterator& other) {
             return other.loop == &loop_ &&
                    (IsUnderWay(other.evidence) || other.evidence.now.epoch_scopes > 0);
           });
  }

  bool HasTurnedToServing() const {
    return std::ranges::any_of(rank_.rank.serving.all<ModelEvidence>(),
                               [](const auto& model) { return model.second.window.ended() > 0; });
  }

  bool DeviceWorks(double share) const {
    return loop_.device.busiest && rank_.devices.BusyLately(*loop_.device.busiest, limit_) >= share;
  }
  bool UsesDevice() const {
    return loop_.device.quiet_at_most < limit_ || DeviceWorks(kDeviceAtWork);
  }

  bool InDevice(double seconds) {
    const auto device = rank_.devices.Stuck(loop_.device, limit_ / 2);
    return device &&
           Stalled(Cause::kDevice, seconds,
                   Cat("No input has been asked for in ", Duration(seconds), ", and the device ",
                       OneLine(*device), " has work that does not finish."));
  }

  // A thread or worker that prefetches stops when the main loop sets its iterator aside.
  bool FeedsOneThatRests() const {
    return std::ranges::any_of(rank_.iterators, [&](const LoopIterator& other) {
      const Loop& theirs = *other.loop;
      if (theirs.threads.empty() || loop_.threads.empty() || theirs.threads[0] >= loop_.threads[0])
        return false;
      const bool rests = !other.evidence.in_call() &&
                         (!other.evidence.in_epoch() || theirs.quiet_at_least < limit_ / 2);
      return rests &&
             std::abs(other.evidence.quiet_at_least - evidence_.quiet_at_least) < limit_ / 2;
    });
  }

  // A `break` leaves the epoch open, unless a scope closes it.
  const char* WhyItMayHaveBeenLeft() const {
    if (evidence_.now.epoch_scopes > 0) return nullptr;
    if (!MayGoOn())
      return rank_.epochs_remain ? "training has ended" : "the session is interactive";
    if (!IsUnderWay(evidence_) && !rank_.epochs_remain) return "only one element was taken";
    // The host is looked at only now and then, so its figure lags.
    if (loop_.idle_seconds.value_or(kForever) < limit_ / 2) return "its thread is not idle";
    return nullptr;
  }

  bool Stalled(Cause cause, double seconds, std::string evidence) {
    const double window = rank_.rank.training.window.seconds();
    const double judged =
        cause == Cause::kBetweenEpochs ? window + seconds : std::max(window, seconds);
    Conclude(finding_, cause, seconds / judged, std::move(evidence));
    return true;
  }

  const LoopIterator& iterator_;
  const IteratorEvidence& evidence_ = iterator_.evidence;
  const Loop& loop_ = *iterator_.loop;
  const Loops& rank_;
  Finding& finding_;
  const double limit_;
};

}  // namespace

bool JudgeLoopStall(const LoopIterator& iterator, const Loops& rank, const std::deque<Loops>& job,
                    const RuleSettings& settings, Finding& finding) {
  StallRules rules(iterator, rank, settings, finding);
  if (rules.InOneOfSeveral()) return true;
  if (iterator.evidence.in_call()) return rules.InCall();
  return iterator.evidence.in_epoch() ? rules.InEpoch() : rules.BetweenEpochs(job);
}

}  // namespace stallmeter::internal
