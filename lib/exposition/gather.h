#pragma once

#include "collect/snapshot.h"
#include "collect/totals.h"
#include "record/registry_state.h"

namespace stallmeter::internal {

// Each includes the one before it.
enum class Extent {
  kOwn,          // The store, and what we derive from it.
  kWithSources,  // What the host has added.
  kWithProcess,  // process_*, unless a source has them or this process only reads.
};

Snapshot Gather(RegistryState& registry, Detail detail, Extent extent);

}  // namespace stallmeter::internal
