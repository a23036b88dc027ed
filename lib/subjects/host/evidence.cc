#include "subjects/host/evidence.h"

#include "subjects/host/metrics.h"
#include "subjects/readings.h"

namespace stallmeter::internal {

using namespace host_metrics;

HostEvidence::Key HostEvidence::Key::Of(const LabelSet& labels) { return {ProcessOf(labels)}; }

void HostEvidence::Read(Readings<HostEvidence>& readings) {
  readings.Each(kHeartbeatAge, [](Reading& host, const Sample& age) {
    host.watched = true;
    if (age.value > ToSeconds(kHeartbeatOverdue))
      host.frozen_for = age.value - ToSeconds(kHeartbeatInterval);
  });
  readings.Add(kFrozen, &Reading::frozen_before);
  readings.Each(kLoopIdle, kLoopLabel,
                [](Reading& host, const Sample& idle, std::string_view loop) {
                  host.loop_idle_seconds[ParseNumber<int>(loop).value_or(0)] = idle.value;
                });
  readings.Add(kHelpersIdle, &Reading::helpers_idle_seconds);
  readings.Each(kInteractive,
                [](Reading& host, const Sample& flag) { host.interactive = flag.value > 0; });
  readings.Each(kTraining,
                [](Reading& host, const Sample& flag) { host.epochs_remain = flag.value > 0; });
}

void HostEvidence::Advance(const Reading& next, const Interval& /*interval*/) {
  // A process that is killed while it is stopped never adds that stop to its total.
  if (!now.watched) frozen_seconds = now.frozen_before;
  added_frozen_seconds = std::max(next.frozen_before + next.frozen_for - frozen_seconds, 0.0);
  frozen_seconds += added_frozen_seconds;
  thawed_seconds = std::max(next.frozen_before - now.frozen_before, 0.0);
  now = next;
}

}  // namespace stallmeter::internal
