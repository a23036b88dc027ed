#include "diagnosis/causes.h"

#include <algorithm>

namespace stallmeter {
namespace {

using enum Verdict;

// In the order of Verdict.
constexpr const char* kVerdictNames[] = {"stalled",    "idle",         "unknown",
                                         "backlogged", "device_bound", "input_bound",
                                         "host_bound", "ok",           "failing"};
static_assert(std::size(kVerdictNames) == internal::kVerdicts);
constexpr Verdict kMostUrgentFirst[] = {
    kStalled, kFailing, kBacklogged, kInputBound, kHostBound, kDeviceBound, kOk, kUnknown, kIdle};

struct CauseRow {
  const char* name;
  Verdict verdict;
  const char* advice;
};

// In the order of Cause.
constexpr CauseRow kCauses[] = {
    {"input", kStalled,
     "Dump the stacks of the loader and its workers, and check the storage that they read."},
    {"consumer", kStalled,
     "Dump the process's stacks, with py-spy or gdb. If the wait is meant, put it in a pause."},
    {"queue", kStalled, "Check that the workers or the batcher are alive, and dump their stacks."},
    {"device", kStalled,
     "Look for driver errors in dmesg, and for a kernel or collective that never ends."},
    {"between_epochs", kStalled,
     "Dump the process's stacks, with py-spy or gdb; suspect the checkpoint. If training is over, "
     "put the loop in a training scope to say so."},
    {"some_requests", kStalled,
     "Dump the workers' stacks, and restart those that hang. Check that every request is "
     "finished."},
    {"errors", kFailing,
     "Read the errors in the job's log. If they began with a new version, roll it back."},
    {"timeouts", kFailing,
     "Find what the requests wait for. Add capacity if it is the queue, or else mend the slow "
     "call."},
    {"process_died", kFailing,
     "Look for out-of-memory kills in dmesg, and for a request that crashes its worker."},
    {"overload", kBacklogged, "Add replicas or workers, or take fewer requests."},
    {"long_request", kBacklogged,
     "Limit how long one request may run, or give long ones workers of their own."},
    {"epoch_start", kInputBound,
     "Keep the loader's workers between epochs (persistent_workers=True), or make epochs longer."},
    {"slow_op", kInputBound,
     "Give the slow op more workers if cores are free, or make it cheaper."},
    {"host_code", kHostBound,
     "Profile the code between the fetch and the device's work, and move it off the loop's "
     "thread."},
    {"compute", kDeviceBound, "Only less work on the device, or a faster device, will help."},
    {"shared", kDeviceBound, "Move the other work to a device of its own."},
};
static_assert(std::size(kCauses) == static_cast<int>(Cause::kShared) + 1);

constexpr char kForUnexplainedWait[] =
    "Load in more workers. Describe the loader as a pipeline to learn which stage is slow.";

const CauseRow& RowOf(Cause cause) { return kCauses[static_cast<int>(cause)]; }

}  // namespace

const char* VerdictName(Verdict verdict) noexcept {
  return kVerdictNames[static_cast<int>(verdict)];
}

const char* CauseName(Cause cause) noexcept { return RowOf(cause).name; }

namespace internal {

Verdict VerdictOf(Cause cause) { return RowOf(cause).verdict; }

int Urgency(const Finding& finding) {
  // These stalls only warn, so they come after all that pages.
  const bool warns =
      finding.cause == Cause::kSomeRequests || finding.cause == Cause::kBetweenEpochs;
  const auto place =
      std::ranges::find(kMostUrgentFirst, warns ? kBacklogged : finding.verdict) - kMostUrgentFirst;
  return static_cast<int>(2 * place) + (warns ? 1 : 0);
}

void AddGeneralAdvice(Finding& finding) {
  if (finding.advice || (!finding.cause && finding.verdict != kInputBound)) return;
  finding.advice.emplace().text =
      finding.cause ? RowOf(*finding.cause).advice : kForUnexplainedWait;
}

}  // namespace internal
}  // namespace stallmeter
