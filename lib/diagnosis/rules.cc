#include "diagnosis/rules.h"

#include <algorithm>

#include "base/text.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

constexpr double kStepsInAStall = 10;

std::string DeviceSentence(const DeviceUse& device) {
  return Cat("The device ", OneLine(device.name), " was busy ", Percent(device.busy),
             " of the time.");
}

}  // namespace

double RankEvidence::StallLimit(double usual_step) const {
  return std::max(stall_after, kStepsInAStall * usual_step);
}

std::optional<std::string> RankEvidence::StuckDevice(double seconds) const {
  for (const auto& [key, source] : window.sources(SourceKind::kDevice)) {
    if (source.now.gauges[kOpen] > 0 && source.quiet_at_most >= seconds / 2) {
      return OneLine(key.name);
    }
  }
  return std::nullopt;
}

void Conclude(Finding& finding, Verdict verdict, std::string evidence) {
  finding.verdict = verdict;
  finding.evidence = std::move(evidence);
}

bool JudgeDevice(const std::optional<DeviceUse>& device, Finding& finding) {
  if (!device) {
    finding.limits.emplace_back("The device is not measured.");
    return false;
  }
  finding.device = device->name;
  finding.device_busy = device->busy;
  if (device->busy < kDeviceBoundShare) return false;
  Conclude(finding, Verdict::kDeviceBound, DeviceSentence(*device));
  if (device->may_count_launch_gaps) {
    finding.limits.emplace_back(
        "CUDA work was seldom seen to outlast its scope, so launch gaps may be the cause: a timer "
        "counts them as busy.");
  }
  return true;
}

void JudgeShares(double wait, const std::string& waiting, const std::optional<DeviceUse>& device,
                 Finding& finding) {
  if (JudgeDevice(device, finding)) {
    if (wait >= kInputBoundShare) {
      finding.evidence += " The host's wait for input loses nothing while that lasts.";
    }
    return;
  }
  const double unused = device ? 1 - device->busy : wait;
  const std::string shares = device ? Cat(waiting, ' ', DeviceSentence(*device)) : waiting;
  if (wait >= kInputBoundShare && wait >= unused / 2) {
    Conclude(finding, Verdict::kInputBound, shares);
    if (finding.input_wait) {
      finding.evidence += Cat(" The loss is at most ", Percent(std::min(wait, unused)), '.');
    }
  } else if (device) {
    Conclude(finding, Verdict::kHostBound, shares + " Input does not explain the idle time.");
    finding.limits.emplace_back("Device work that is not timed counts as idle time.");
  } else {
    Conclude(finding, Verdict::kOk, "The input keeps up. " + shares);
  }
}

void NameSlowOp(const PipelineSummary& pipeline, const SlowOp& slow, Finding& finding) {
  const bool input_bound = finding.verdict == Verdict::kInputBound;
  const bool waits = input_bound || finding.verdict == Verdict::kStalled;
  const OpSummary& op = waits ? pipeline.ops[slow.index] : pipeline.ops.back();
  finding.slow_op_id = op.id;
  finding.slow_op_type = op.type;
  if (waits) finding.evidence += Cat(' ', slow.evidence);
  if (!input_bound) return;
  const OpSummary& root = pipeline.ops.back();
  std::optional<double> host_busy = root.capacity == 0 ? root.busy : std::nullopt;
  if (finding.input_wait) host_busy = 1 - *finding.input_wait;
  finding.advice = Advise(pipeline, slow.index, std::max(host_busy, finding.device_busy));
}

void JudgeQueues(const PipelineSummary& pipeline, const std::optional<DeviceUse>& device,
                 Finding& finding) {
  const SlowOp slow = FindSlowOp(pipeline);
  JudgeShares(slow.consumer_wait, slow.supply, device, finding);
  NameSlowOp(pipeline, slow, finding);
}

}  // namespace stallmeter::internal
