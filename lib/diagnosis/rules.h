#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/device_use.h"
#include "diagnosis/rank_evidence.h"
#include "stallmeter/diagnosis.h"

// What the rules of docs/diagnosis.md share. Each is a pure function from evidence to findings.

namespace stallmeter::internal {

inline constexpr double kDeviceBoundShare = 0.9;
inline constexpr double kInputBoundShare = 0.1;
// Fewer calls or requests than this are still start-up.
inline constexpr double kLeastSteps = 5;
inline constexpr double kLeastSeconds = 0.25;

// From the config, in seconds.
struct RuleSettings {
  // The quiet time that makes a stall, for work whose steps usually take `usual_step`.
  double StallLimit(double usual_step) const;

  double window = 0;
  double stall_after = 0;
  double sample_interval = 0;
};

// A finding, and what else is needed of its subject.
struct Judged {
  Finding finding;
  double window_seconds = 0;
  bool alive = true;
  double successes = 0;  // Ever.
  // Only a few are asked for. It holds while the evidence does. Empty for a pipeline.
  std::function<std::vector<TrendPoint>()> trend = {};
};

bool AreManyFailures(double failed, double ended);

void Conclude(Finding& finding, Verdict verdict, std::string evidence);
void Conclude(Finding& finding, Cause cause, double loss, std::string evidence);
void AddEvidence(Finding& finding, const std::string& sentence);
void SayFailure(Finding& finding, const std::string& sentence);

// Puts the device in the finding, or a note that there is none.
void NoteDevice(const std::optional<DeviceUse>& device, Finding& finding);
std::string DeviceSentence(const DeviceUse& device);
void SayDeviceFailures(const std::optional<DeviceUse>& device, Finding& finding);
inline constexpr char kLaunchGaps[] =
    "CUDA work was seldom seen to outlast its scope, so launch gaps may fill that time: a timer "
    "counts them as busy. GPU-Util in nvidia-smi would tell.";

// The verdict on a loop that waits for input for this share of the time.
Verdict VerdictOnShares(double wait, const std::optional<DeviceUse>& device);
// Concludes that verdict. `waiting` is the evidence for `wait`.
void JudgeShares(double wait, const std::string& waiting, const std::optional<DeviceUse>& device,
                 Finding& finding);

// `count_and_seconds` gives the calls or requests in some Totals, and the time that they took.
template <typename Subject, typename CountAndSeconds>
std::vector<TrendPoint> TrendOf(const Subject& subject, const Window& window,
                                const std::optional<DeviceUse>& device,
                                const CountAndSeconds& count_and_seconds) {
  std::vector<std::pair<double, double>> work(window.slices().size());
  subject.ForEachSlice(
      window, [&](std::size_t i, const auto& added) { work[i] = count_and_seconds(added); });
  std::vector<TrendPoint> trend;
  double age = window.seconds();
  for (std::size_t i = 0; i < work.size(); ++i) {
    const Window::Slice& slice = window.slices()[i];
    if (!slice.counts) continue;
    age = std::max(age - slice.seconds, 0.0);
    if (slice.seconds < kLeastSeconds) continue;
    const auto [count, seconds] = work[i];
    trend.push_back({age, count / slice.seconds,
                     count > 0 ? std::optional(seconds / count) : std::nullopt,
                     device ? device->busy_by_slice[i] : std::nullopt});
  }
  return trend;
}

}  // namespace stallmeter::internal
