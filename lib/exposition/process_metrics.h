#pragma once

#include <vector>

#include "stallmeter/collect.h"

namespace stallmeter::internal {

// The standard process_* metrics of this process. What /proc does not give is left out.
std::vector<CollectedFamily> ReadProcessMetrics();

}  // namespace stallmeter::internal
