#include "subjects/pipeline/evidence.h"

#include "subjects/pipeline/metrics.h"
#include "subjects/pipeline/op_tree.h"
#include "subjects/readings.h"

namespace stallmeter::internal {
namespace {

using namespace pipeline_metrics;
using Totals = OpEvidence::Totals;

// In the order of OpState.
constexpr double Totals::*kStateSeconds[] = {&Totals::free_seconds, &Totals::starved_seconds,
                                             &Totals::blocked_seconds};
static_assert(std::size(kStateSeconds) == std::size(kOpStateNames));

}  // namespace

OpEvidence::Key OpEvidence::Key::Of(const LabelSet& labels) {
  return {std::string(labels.Get(kPipelineLabel)),
          ParseNumber<int>(labels.Get(kIdLabel)).value_or(0), std::string(labels.Get(kTypeLabel))};
}

void OpEvidence::Read(Readings<OpEvidence>& readings) {
  readings.AddTotal(kItems, &Totals::items);
  readings.AddTotal(kBusy, &Totals::busy_seconds);
  readings.AddTotal(kOccupancy, &Totals::occupancy_seconds);
  readings.Each(kState, kStateLabel,
                [](Reading& op, const Sample& seconds, std::string_view state) {
                  for (std::size_t i = 0; i < std::size(kStateSeconds); ++i) {
                    if (state == kOpStateNames[i]) op.totals.*kStateSeconds[i] += seconds.value;
                  }
                });
  readings.Each(kInfo, kParentLabel,
                [](Reading& op, const Sample& /*one*/, std::string_view parent) {
                  op.alive = op.place.known = true;
                  op.place.parent_id = ParseNumber<int>(parent);
                });
  readings.Each(kWorkers, [](Reading& op, const Sample& workers) {
    op.alive = true;
    op.place.workers += workers.value;
  });
  readings.Each(kCapacity,
                [](Reading& op, const Sample& items) { op.place.capacity += items.value; });
  readings.Add(kSize, &Reading::queue_size);
}

void OpEvidence::Advance(Reading next, const Interval& interval) {
  // A pipeline that is built anew for each epoch goes on from where the last one was.
  if (!next.alive) next.queue_size = now.queue_size;
  added = Rise(now.totals, next.totals);
  added.queue_growth = next.queue_size - now.queue_size;
  const bool lived_through = now.alive && next.alive;
  now = next;
  if (now.alive) place = now.place;
  looks_since_alive = now.alive ? 0 : looks_since_alive + 1;

  const double sampled = added.state_seconds();
  added.open_seconds = lived_through ? interval.elapsed : std::min(sampled, interval.elapsed);
  added.worker_seconds =
      place.workers * std::max(added.open_seconds - interval.paused - interval.frozen, 0.0);
  unsampled_seconds = lived_through && sampled == 0 ? unsampled_seconds + interval.active() : 0;
}

}  // namespace stallmeter::internal
