#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stallmeter/detail/export.h"
#include "stallmeter/registry.h"
#include "stallmeter/status.h"

namespace stallmeter {
namespace internal {
class OpenPause;
class OpenTraining;
}  // namespace internal

// docs/diagnosis.md defines each.
enum class Verdict {
  kStalled,
  kIdle,
  kUnknown,
  kBacklogged,
  kDeviceBound,
  kInputBound,
  kHostBound,
  kOk,
  kFailing,
};

// Why a verdict holds. docs/diagnosis.md defines each.
enum class Cause {
  // Of kStalled.
  kInput,
  kConsumer,
  kQueue,
  kDevice,
  kBetweenEpochs,
  kSomeRequests,
  // Of kFailing.
  kErrors,
  kTimeouts,
  kProcessDied,
  // Of kBacklogged.
  kOverload,
  kLongRequest,
  // Of kInputBound.
  kEpochStart,
  kSlowOp,
  // Of kHostBound.
  kHostCode,
  // Of kDeviceBound.
  kCompute,
  kShared,
};

// Such as "input_bound".
STALLMETER_EXPORT const char* VerdictName(Verdict verdict) noexcept;
// Such as "between_epochs".
STALLMETER_EXPORT const char* CauseName(Cause cause) noexcept;

// How one op of a pipeline spent the window. Shares are from 0 to 1.
struct OpSummary {
  int id = 0;
  std::string type;
  std::optional<int> parent_id;
  int workers = 1;
  double capacity = 0;  // 0 if it has no queue.
  double mean_size = 0;
  double growth = 0;  // Its size at the end of the window, less its size at the start.
  // Shares of the time in each state. All are 0 for an inline op.
  double free = 0;
  double starved = 0;
  double blocked = 0;
  // Where the op reports its work: its workers' busy share, and its rate.
  std::optional<double> busy;
  std::optional<double> items_per_second;
};

// What to do about a cause.
struct Advice {
  int workers = 0;     // How many to give the slow op, given free cores. 0 if that is not the cure.
  double speedup = 1;  // The throughput then, over the throughput now.
  std::string text;
};

// A slice of the window, for a plot.
struct TrendPoint {
  double age_seconds = 0;  // From its end to the window's.
  double per_second = 0;
  std::optional<double> mean_seconds;
  std::optional<double> device_busy;
};

// The verdict on one iterator, pipeline or model of one rank.
struct Finding {
  std::string subject;  // "iterator/NAME", "pipeline/NAME", "model/NAME" or "model/NAME/VERSION".
  std::string rank;     // Empty if there is none.
  std::string partner;  // The subject of an iterator's pipeline, or of a pipeline's iterator.
  Verdict verdict = Verdict::kUnknown;
  std::optional<Cause> cause;
  std::optional<double> loss;  // The share of the time, or of the requests, that the cause costs.
  std::string evidence;
  std::vector<std::string> limits;  // What the evidence cannot show.
  std::string stalled_in;           // "input", "consumer", "queue" or "device", if it is stalled.
  bool had_failures = false;        // Its evidence tells of errors or deaths, whatever the verdict.
  bool straggler = false;           // The other ranks wait for this one.

  std::optional<double> input_wait;    // The share of the time spent waiting for input.
  std::string device;                  // Its busiest device, if any is measured.
  std::optional<double> device_busy;   // Its busy share.
  std::optional<double> per_second;    // Calls or requests finished.
  std::optional<double> mean_seconds;  // What each took.
  std::vector<TrendPoint> trend;       // Oldest first. Only the first few findings have one.

  // The op that limits the pipeline; its root if the input keeps up. An iterator that waits for a
  // pipeline has that pipeline's slow op and advice.
  std::optional<int> slow_op_id;
  std::string slow_op_type;
  std::optional<Advice> advice;
  std::vector<OpSummary> ops;  // Of a pipeline, each after its inputs.
};

struct STALLMETER_EXPORT Diagnosis {
  double window_seconds = 0;
  std::vector<Finding> findings;  // The one that matters most comes first.

  // What /diagnosis answers.
  std::string ToJson() const;
  // What `stallmeter diagnose` prints.
  std::string ToText() const;
};

// Judges what all processes of the registry did in the last `diagnosis.window`. Where no Server
// keeps watch, the window reaches back to an earlier call or scrape, or else to the start.
STALLMETER_EXPORT Diagnosis Diagnose(const Registry& registry = Registry::Default());

// Judges a profile in MindSpore's format, such as PipelineMetrics::Save writes.
STALLMETER_EXPORT Result<Diagnosis> DiagnoseProfile(const std::string& path);

// While one lives, its rank's time is left out of the diagnosis: put one round a checkpoint. They
// may nest and overlap, on any threads. In a forked child, one that was inherited does nothing.
class [[nodiscard]] STALLMETER_EXPORT Pause {
 public:
  explicit Pause(const Registry& registry = Registry::Default()) noexcept;
  Pause(Pause&& other) noexcept = default;
  Pause& operator=(Pause&& other) noexcept = default;

  // Ends it before the end of its scope.
  void End() noexcept { open_.reset(); }

 private:
  std::shared_ptr<internal::OpenPause> open_;
};

// Says that epochs remain while it lives, and then that training has ended. A job that does nothing
// between two epochs is then known to hang, and one that does nothing after the last is not taken
// to. In a forked child, one that was inherited does nothing.
class [[nodiscard]] STALLMETER_EXPORT Training {
 public:
  explicit Training(const Registry& registry = Registry::Default()) noexcept;
  Training(Training&& other) noexcept = default;
  Training& operator=(Training&& other) noexcept = default;

  // Ends it before the end of its scope.
  void End() noexcept { open_.reset(); }

 private:
  std::shared_ptr<internal::OpenTraining> open_;
};

}  // namespace stallmeter
