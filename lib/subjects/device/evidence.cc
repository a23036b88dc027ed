#include "subjects/device/evidence.h"

#include "subjects/device/metrics.h"
#include "subjects/readings.h"
#include "subjects/request/outcome.h"

namespace stallmeter::internal {

using namespace device_metrics;

DeviceOpEvidence::Key DeviceOpEvidence::Key::Of(const LabelSet& labels) {
  return {std::string(labels.Get(kDeviceLabel)), std::string(labels.Get(kOpLabel))};
}

void DeviceOpEvidence::Read(Readings<DeviceOpEvidence>& readings) {
  readings.Each(kEvents, kOutcomeLabel,
                [](Reading& op, const Sample& count, std::string_view outcome) {
                  op.totals.events += count.value;
                  if (outcome == NameOf(Outcome::kError)) op.totals.errors += count.value;
                });
  readings.AddTotal(kStreamTimers, &Totals::stream_timers);
  readings.AddTotal(kOutlastingTimers, &Totals::outlasting_timers);
  readings.Add(kPending, &Reading::pending);
}

void DeviceOpEvidence::Advance(const Reading& next, const Interval& interval) {
  added = Rise(now.totals, next.totals);
  now = next;
  quiet_at_most = NextQuiet(quiet_at_most, added.events > 0, interval);
  const bool held_open = added.events == 0 && now.pending > 0 && interval.timed();
  pending_seconds = held_open ? pending_seconds + interval.active() : 0;
}

DeviceBusyEvidence::Key DeviceBusyEvidence::Key::Of(const LabelSet& labels) {
  return {std::string(labels.Get(kSubjectLabel)), std::string(labels.Get(kDeviceLabel)),
          ProcessOf(labels)};
}

void DeviceBusyEvidence::Read(Readings<DeviceBusyEvidence>& readings) {
  readings.AddTotal(kBusy, &Totals::seconds);
  readings.AddTotal(kSubjectBusy, &Totals::seconds);
}

void DeviceBusyEvidence::Advance(const Reading& next, const Interval& interval) {
  added = Rise(now.totals, next.totals);
  now = next;
  quiet_at_most = NextQuiet(quiet_at_most, added.seconds > 0, interval);
  added.seconds = thawed.Without(added.seconds, interval);
}

}  // namespace stallmeter::internal
