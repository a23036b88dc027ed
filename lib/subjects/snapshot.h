#pragma once

#include "collect/collector.h"
#include "subjects/request/lost.h"

namespace stallmeter::internal {

// The store's series, with what subjects count on the reading side.
inline Snapshot TakeSnapshot(RegistryState& registry, Detail detail = Detail::kClassic) {
  Snapshot snapshot = registry.Attachment<Collector>().Collect(detail);
  CountLostRequests(snapshot);
  return snapshot;
}

}  // namespace stallmeter::internal
