#pragma once

#include <deque>
#include <optional>
#include <string>

#include "diagnosis/device_use.h"
#include "diagnosis/slow_op.h"
#include "diagnosis/window.h"
#include "stallmeter/diagnosis.h"
#include "subjects/pipeline/profile.h"

// The rules of docs/diagnosis.md: pure functions from evidence to findings.
namespace stallmeter::internal {

inline constexpr double kDeviceBoundShare = 0.9;
inline constexpr double kInputBoundShare = 0.1;
// Fewer calls or requests than this are still start-up.
inline constexpr double kLeastSteps = 5;
inline constexpr double kLeastSeconds = 0.25;

// What every rule for one rank starts from.
struct RankEvidence {
  // The quiet time that makes a stall, for work whose steps usually take `usual_step`.
  double StallLimit(double usual_step) const;
  // The device that has work pending, and has not been seen to finish any for `seconds`.
  std::optional<std::string> StuckDevice(double seconds) const;

  const Window& window;
  double stall_after;
  std::optional<DeviceUse> device = BusiestDevice(window);
};

// A finding, and the source of its trend if it has one.
struct Judged {
  Finding finding;
  const Source* source = nullptr;
  const RankEvidence* rank = nullptr;
};

// Each adds its subjects to `judged`. A job's are its iterators and pipelines.
void JudgeJob(const RankEvidence& rank, std::deque<Judged>& judged);
void JudgeModels(const RankEvidence& rank, std::deque<Judged>& judged);
Diagnosis JudgeProfile(const Profile& profile, const std::string& name);

// The steps that those share.
void Conclude(Finding& finding, Verdict verdict, std::string evidence);
// Notes the device in the finding, and concludes device_bound if it is.
bool JudgeDevice(const std::optional<DeviceUse>& device, Finding& finding);
// device_bound, input_bound, host_bound or ok. `waiting` is the evidence for `wait`.
void JudgeShares(double wait, const std::string& waiting, const std::optional<DeviceUse>& device,
                 Finding& finding);
// Adds to a finding what the pipeline behind it shows.
void NameSlowOp(const PipelineSummary& pipeline, const SlowOp& slow, Finding& finding);
// For a pipeline with no iterator to say how long its consumer waits.
void JudgeQueues(const PipelineSummary& pipeline, const std::optional<DeviceUse>& device,
                 Finding& finding);

}  // namespace stallmeter::internal
