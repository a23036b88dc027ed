#include "diagnosis/reading.h"

#include <absl/container/flat_hash_map.h>

#include <cmath>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

using enum SourceKind;

// Where one metric goes. A histogram's value is its sum.
struct Field {
  SourceKind kind;
  const char* metric;
  std::optional<TotalIndex> total = {};
  std::optional<TotalIndex> count = {};
  std::optional<GaugeIndex> gauge = {};
  Label only = {};
};

constexpr std::nullopt_t kNo = std::nullopt;
constexpr Field kFields[] = {
    {kPause, "pauses_total", kFinished},
    {kPause, "paused_seconds_total", kBusy},
    {kPause, "pause_age_seconds", kNo, kNo, kOldestAge},

    {kIterator, "iterator_get_next_duration_seconds", kCallSeconds, kFinished},
    {kIterator, "iterator_gap_seconds"},
    {kIterator, "iterator_busy_seconds_total", kBusy},
    {kIterator, "iterator_lifetime_seconds_total", kLifetime},
    {kIterator, "iterator_first_call_seconds_total", kFirstCallSeconds},
    {kIterator, "iterator_epochs_total", kEpochs},
    {kIterator, "iterator_active_calls", kNo, kNo, kOpen},
    {kIterator, "iterator_oldest_call_age_seconds", kNo, kNo, kOldestAge},
    {kIterator, "iterator_open_epochs", kNo, kNo, kOpenEpochs},
    {kIterator, "iterator_last_stop_age_seconds", kNo, kNo, kLastStopAge},

    {kOp, "op_info"},
    {kOp, "op_items_total", kFinished},
    {kOp, "op_busy_seconds_total", kBusy},
    {kOp, "op_state_seconds_total", kFree, kNo, kNo, {"state", "free"}},
    {kOp, "op_state_seconds_total", kStarved, kNo, kNo, {"state", "starved"}},
    {kOp, "op_state_seconds_total", kBlocked, kNo, kNo, {"state", "blocked"}},
    {kOp, "connector_occupancy_seconds_total", kOccupancy},
    {kOp, "connector_size", kGrowth},
    {kOp, "connector_capacity", kNo, kNo, kCapacity},
    {kOp, "op_workers", kNo, kNo, kWorkers},

    {kModel, "request_duration_seconds", kBusy, kFinished, kNo, {"outcome", "ok"}},
    {kModel, "request_duration_seconds", kBusy, kFinished, kNo, {"outcome", "error"}},
    {kModel, "requests_total", kRejected, kNo, kNo, {"outcome", "rejected"}},
    {kModel, "requests_total", kCancelled, kNo, kNo, {"outcome", "cancelled"}},
    {kModel, "request_queue_duration_seconds", kQueueSeconds, kDequeued},
    {kModel, "request_first_output_seconds", kOutputSeconds, kOutputs},
    {kModel, "request_output_interval_seconds", kOutputSeconds, kOutputs},
    {kModel, "batch_size", kBatchedRequests, kBatches},
    {kModel, "requests_active", kGrowth, kNo, kNo, {"state", "queued"}},
    {kModel, "requests_active", kNo, kNo, kOpen, {"state", "running"}},
    {kModel, "request_oldest_age_seconds", kNo, kNo, kOldestAge},

    {kDevice, "device_events_total", kFinished},
    {kDevice, "device_busy_seconds_total", kBusy},
    {kDevice, "device_stream_timers_total", kTimers},
    {kDevice, "device_stream_timers_outlasting_total", kOutlastingTimers},
    {kDevice, "device_events_pending", kNo, kNo, kOpen},
};

// The labels that give a SourceKey its name and its detail, in the order of SourceKind.
constexpr ByKind<std::pair<std::string_view, std::string_view>> kKeyLabels = {
    {{"", ""},
     {"iterator", "device"},
     {"pipeline", "op_type"},
     {"model", "version"},
     {"device", "process"}}};

// Null for the overflow series, which stands for no one source.
Reading* ReadingFor(SourceKind kind, const LabelSet& labels,
                    std::map<std::string, RankReading>& ranks) {
  SourceKey key;
  std::string rank;
  const auto [name_label, detail_label] = kKeyLabels[static_cast<int>(kind)];
  for (const auto& [name, value] : labels.pairs()) {
    if (name == "overflow") return nullptr;
    if (name == "rank") rank = value;
    if (name == name_label) key.name = value;
    if (name == detail_label) key.detail = value;
    if (name == "op_id" && kind == kOp) key.op_id = ParseNumber<int>(value).value_or(0);
  }
  return &ranks[rank][static_cast<int>(kind)][std::move(key)];
}

}  // namespace

std::map<std::string, RankReading> ReadRanks(const Snapshot& snapshot) {
  std::map<std::string, RankReading> ranks;
  // Most metrics of a source have equal labels, and taking them apart is most of the work.
  ByKind<absl::flat_hash_map<const LabelSet*, Reading*, LabelSet::Hash, LabelSet::Equal>> known;
  for (const Field& field : kFields) {
    const std::string_view metric = field.metric;
    const FamilySnapshot* const family = snapshot.Find(Cat("stallmeter_", metric));
    if (family == nullptr) continue;
    auto& readings = known[static_cast<int>(field.kind)];
    readings.reserve(family->samples.size());
    for (const auto& [labels, value, distribution] : family->samples) {
      if (!field.only.name.empty() && labels->Get(field.only.name) != field.only.value) continue;
      const auto [entry, is_new] = readings.try_emplace(labels);
      if (is_new) entry->second = ReadingFor(field.kind, *labels, ranks);
      Reading* const reading = entry->second;
      if (reading == nullptr || !std::isfinite(value)) continue;
      if (family->type == MetricType::kGauge) reading->alive = true;
      if (field.total) reading->totals[*field.total] += value;
      if (field.gauge) reading->gauges[*field.gauge] += value;
      if (field.count && distribution != nullptr) {
        reading->totals[*field.count] += static_cast<double>(distribution->count());
      }
      if (metric == "iterator_gap_seconds") reading->gaps = distribution;
      if (metric == "op_info") reading->parent_id = ParseNumber<int>(labels->Get("parent_id"));
      if (metric == "op_info" || field.only.value == "rejected") reading->whole = true;
    }
  }
  return ranks;
}

}  // namespace stallmeter::internal
