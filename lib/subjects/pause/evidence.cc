#include "subjects/pause/evidence.h"

#include "subjects/pause/metrics.h"
#include "subjects/readings.h"

namespace stallmeter::internal {

void PauseEvidence::Read(Readings<PauseEvidence>& readings) {
  readings.Add(pause_metrics::kPauses, &Reading::ended);
  readings.Add(pause_metrics::kSeconds, &Reading::ended_seconds);
  readings.Add(pause_metrics::kAge, &Reading::age);
}

void PauseEvidence::Advance(const Reading& next, const Interval& interval) {
  const double rise = next.ended_seconds + next.age - now.ended_seconds - now.age;
  added_seconds = std::clamp(rise, 0.0, interval.elapsed);
  now = next;
}

}  // namespace stallmeter::internal
