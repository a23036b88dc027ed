#include "diagnosis/rules.h"

#include <algorithm>

#include "base/text.h"
#include "diagnosis/causes.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

constexpr double kStepsInAStall = 10;
constexpr double kLeastFailures = 5;
constexpr double kFailingShare = 0.05;

}  // namespace

double RuleSettings::StallLimit(double usual_step) const {
  return std::max(stall_after, kStepsInAStall * usual_step);
}

bool AreManyFailures(double failed, double ended) {
  return failed >= kLeastFailures && failed / ended >= kFailingShare;
}

void Conclude(Finding& finding, Verdict verdict, std::string evidence) {
  finding.verdict = verdict;
  finding.cause.reset();
  finding.loss.reset();
  finding.evidence = std::move(evidence);
}

void Conclude(Finding& finding, Cause cause, double loss, std::string evidence) {
  Conclude(finding, VerdictOf(cause), std::move(evidence));
  finding.cause = cause;
  finding.loss = std::clamp(loss, 0.0, 1.0);
  if (finding.verdict != Verdict::kStalled) return;
  const bool in_own_code = cause == Cause::kBetweenEpochs || cause == Cause::kSomeRequests;
  finding.stalled_in = CauseName(in_own_code ? Cause::kConsumer : cause);
}

void AddEvidence(Finding& finding, const std::string& sentence) {
  finding.evidence.append(" ").append(sentence);
}

void SayFailure(Finding& finding, const std::string& sentence) {
  finding.had_failures = true;
  AddEvidence(finding, sentence);
}

void NoteDevice(const std::optional<DeviceUse>& device, Finding& finding) {
  if (!device) {
    finding.limits.emplace_back("The device is not measured.");
    return;
  }
  finding.device = device->name;
  finding.device_busy = device->busy;
}

std::string DeviceSentence(const DeviceUse& device) {
  return Cat("The device ", OneLine(device.name), " was busy ", Percent(device.busy),
             " of the time.");
}

void SayDeviceFailures(const std::optional<DeviceUse>& device, Finding& finding) {
  if (!device || device->failed_events == 0) return;
  SayFailure(finding, Cat(Counted(device->failed_events, "event"), " on ", OneLine(device->name),
                          " failed."));
}

Verdict VerdictOnShares(double wait, const std::optional<DeviceUse>& device) {
  if (device && device->busy >= kDeviceBoundShare) {
    return device->may_count_launch_gaps ? Verdict::kUnknown : Verdict::kDeviceBound;
  }
  const double unused = device ? 1 - device->busy : wait;
  if (wait >= kInputBoundShare && wait >= unused / 2) return Verdict::kInputBound;
  return device ? Verdict::kHostBound : Verdict::kOk;
}

void JudgeShares(double wait, const std::string& waiting, const std::optional<DeviceUse>& device,
                 Finding& finding) {
  NoteDevice(device, finding);
  const double unused = device ? 1 - device->busy : wait;
  const auto shares = [&] { return device ? Cat(waiting, ' ', DeviceSentence(*device)) : waiting; };
  switch (VerdictOnShares(wait, device)) {
    case Verdict::kDeviceBound:
      Conclude(finding, Cause::kCompute, 0, DeviceSentence(*device));
      if (wait >= kInputBoundShare)
        AddEvidence(finding, "The host's wait for input loses nothing while that lasts.");
      break;
    case Verdict::kUnknown:
      Conclude(finding, Verdict::kUnknown,
               Cat("Either the device or the host is the limit. ", shares()));
      finding.limits.emplace_back(kLaunchGaps);
      break;
    case Verdict::kInputBound:
      Conclude(finding, Verdict::kInputBound, shares());
      finding.loss = std::min(wait, unused);
      break;
    case Verdict::kHostBound:
      Conclude(finding, Cause::kHostCode, unused - wait,
               shares() + " Input does not explain the idle time.");
      finding.limits.emplace_back(
          "Work that is not timed, or is on another device, counts as idle time.");
      break;
    default:
      Conclude(finding, Verdict::kOk, "The input keeps up. " + shares());
  }
}

}  // namespace stallmeter::internal
