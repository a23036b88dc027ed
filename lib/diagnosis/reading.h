#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "collect/snapshot.h"

// The few numbers of a Snapshot that the diagnosis uses.
namespace stallmeter::internal {

enum class SourceKind { kPause, kIterator, kOp, kModel, kDevice };

template <typename T>
using ByKind = std::array<T, static_cast<int>(SourceKind::kDevice) + 1>;

struct SourceKey {
  std::string name = {};    // Of the iterator, pipeline, model or device.
  std::string detail = {};  // An iterator's device, an op's type, a version, a device's process.
  int op_id = 0;

  auto operator<=>(const SourceKey&) const = default;
};

// Indices in Totals. Kinds share them, to keep the window small.
enum TotalIndex {
  kFinished,  // Calls, items, requests that were answered, device events, pauses.
  kBusy,      // Seconds. For a model, the durations of the requests that were answered.
  kGrowth,    // Of an op's or a model's queue. It alone may fall.
  kOfOneKind,

  kCallSeconds = kOfOneKind,
  kLifetime,
  kFirstCallSeconds,
  kEpochs,

  kFree = kOfOneKind,  // In the order of OpState.
  kStarved,
  kBlocked,
  kOccupancy,
  kSampledSeconds,  // The window derives these two.
  kWorkerSeconds,

  kTimers = kOfOneKind,
  kOutlastingTimers,

  kRejected = kOfOneKind,
  kCancelled,
  kDequeued,
  kQueueSeconds,
  kOutputs,
  kOutputSeconds,
  kBatches,
  kBatchedRequests,

  kTotalCount,
};
using Totals = std::array<double, kTotalCount>;

// Indices in Reading::gauges.
enum GaugeIndex {
  kOpen,  // Calls, running requests, pending device events.
  kOldestAge,
  kGaugeOfOneKind,

  kOpenEpochs = kGaugeOfOneKind,
  kLastStopAge,

  kWorkers = kGaugeOfOneKind,
  kCapacity,

  kGaugeCount,
};

struct Reading {
  Totals totals = {};
  std::array<double, kGaugeCount> gauges = {};
  bool alive = false;  // It has gauges.
  bool whole = false;  // An op or a model has the series that the series limit would take first.
  std::optional<int> parent_id;
  const Distribution* gaps = nullptr;  // An iterator's, while the Snapshot lives.
};

using Readings = std::map<SourceKey, Reading>;
using RankReading = ByKind<Readings>;

// By rank. The cost does not depend on how many other series there are.
std::map<std::string, RankReading> ReadRanks(const Snapshot& snapshot);

}  // namespace stallmeter::internal
