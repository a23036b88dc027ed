#pragma once

#include <set>

#include "collect/catalog.h"
#include "collect/snapshot.h"

namespace stallmeter::internal {

// How much of each histogram a Snapshot holds.
enum class Detail { kClassic, kWithExemplars, kWithNative };

// Reads every cell that `catalog` knows, and appends the merged series to `snapshot`. Returns the
// slots that hold impossible values; if there are any, the snapshot is spoilt.
std::set<int> ReadTotals(const Catalog& catalog, Detail detail, Snapshot& snapshot);

}  // namespace stallmeter::internal
