#include "diagnosis/backlog.h"

#include <algorithm>

#include "base/text.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

using Totals = ModelEvidence::Totals;

constexpr double kMostRejected = 0.01;
constexpr double kLeastRejections = 3;
// A healthy queue comes and goes by a few requests, or by a batch or two.
constexpr double kLeastQueue = 4;
constexpr double kBatchesInQueue = 2;
constexpr double kGrowthShare = 0.02;
// A wait is long if it is over both.
constexpr double kLongWaitSeconds = 1;
constexpr double kRunsInALongWait = 10;

double LongWait(double run) { return std::max(kLongWaitSeconds, kRunsInALongWait * run); }

bool JudgeRejections(const ModelHistory& model, Finding& finding) {
  const Totals& added = model.window;
  if (added.rejected < kLeastRejections || added.rejected <= kMostRejected * added.ended())
    return false;
  const double share = added.rejected / added.ended();
  Conclude(finding, Cause::kOverload, share,
           Cat(Percent(share), " of ", Counted(added.ended(), "request"), " were rejected."));
  return true;
}

bool JudgeBlocked(const ModelHistory& model, const Window& window, const RuleSettings& settings,
                  Finding& finding) {
  const Totals& ever = model.now.totals;
  const double long_wait =
      ever.answered() > 0 ? LongWait(ever.mean_run_seconds()) : settings.stall_after;
  if (model.blocked_seconds < long_wait) return false;
  Conclude(finding, Cause::kLongRequest,
           model.blocked_seconds / std::max(window.seconds(), model.blocked_seconds),
           Cat("For ", Duration(model.blocked_seconds), ", a queue of ", Rounded(model.now.queued),
               " has waited behind ", Counted(model.now.running, "request"), " with no end."));
  return true;
}

// A batcher that waits to fill has a queue too, but it is mostly idle, and then takes them all.
bool IsSaturated(const ModelHistory& model, const Window& window) {
  if (model.leaves_some_behind) return true;
  if (!window.timed()) return model.now.running > 0;
  return model.window.seconds_in_use >= window.seconds() / 2;
}

bool JudgeQueue(const ModelHistory& model, const Window& window, Finding& finding) {
  const Totals& added = model.window;
  const Totals& known = added.answered() > 0 ? added : model.now.totals;
  const double queue = model.now.queued;
  const double usual =
      std::max(kLeastQueue, kBatchesInQueue * Ratio(added.batched_requests, added.batches));
  if (queue <= usual || known.answered() == 0 || known.dequeued == 0 || !IsSaturated(model, window))
    return false;

  const double run = known.mean_run_seconds();
  // Those still in the queue are in no mean yet.
  const double wait = std::max(known.mean_queue_seconds(), model.queued_seconds / 2);
  const double wander = std::max(usual, kGrowthShare * added.dequeued);
  // Callers who give up keep a long queue from growing.
  const double given_up = added.cancelled + added.timeouts;
  // A burst that is soon worked off is no overload.
  const bool lasts = model.seconds_with_queue >= window.length() / 4 || wait > LongWait(run);
  const bool grows = lasts && wait > run && std::min(added.queue_growth + given_up, queue) > wander;
  const bool stands = std::min(known.mean_queue_seconds(), model.queued_seconds) > LongWait(run);
  if (!grows && !stands) return false;

  std::string size = "the queue stands at ";
  if (grows) {
    size = added.queue_growth > wander
               ? Cat("the queue grew by ", Rounded(added.queue_growth), " to ")
               : Cat(Rounded(given_up), " timed out or were cancelled, with a queue of ");
  }
  Conclude(finding, Cause::kOverload, wait / (wait + run),
           Cat("Requests queue for about ", Duration(wait), " and run for ", Duration(run),
               ", and ", size, Rounded(queue), '.'));
  return true;
}

}  // namespace

bool JudgeBacklog(const ModelHistory& model, const Window& window, const RuleSettings& settings,
                  Finding& finding) {
  return JudgeBlocked(model, window, settings, finding) || JudgeRejections(model, finding) ||
         JudgeQueue(model, window, finding);
}

}  // namespace stallmeter::internal
