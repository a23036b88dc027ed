#pragma once

#include "collect/snapshot.h"

namespace stallmeter::internal {

// Adds the requests that processes left open at their end to the outcome `lost`. Only a reader can,
// since their writers are gone.
void CountLostRequests(Snapshot& snapshot);

}  // namespace stallmeter::internal
