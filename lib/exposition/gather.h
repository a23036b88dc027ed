#pragma once

#include "metrics/registry_state.h"
#include "metrics/snapshot.h"
#include "metrics/totals.h"

namespace stallmeter::internal {

// Each includes the one before it.
enum class Extent {
  kOwn,          // The store, and what we derive from it.
  kWithSources,  // What the host has added.
  kWithProcess,  // process_*, unless a source has them or this process only reads.
};

Snapshot Gather(RegistryState& registry, Detail detail, Extent extent);

}  // namespace stallmeter::internal
