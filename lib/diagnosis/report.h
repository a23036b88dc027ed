#pragma once

#include "metrics/snapshot.h"
#include "stallmeter/diagnosis.h"

namespace stallmeter::internal {

// Adds the findings to a scrape.
void AddGauges(const Diagnosis& diagnosis, Snapshot& snapshot);

}  // namespace stallmeter::internal
