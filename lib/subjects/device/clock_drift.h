#pragma once

#include "store/clock.h"

namespace stallmeter::internal {

// The most by which a device's clock and the host's move apart in `span`: 100 parts in a million.
inline Nanos MostDrift(Nanos span) { return span / 10'000; }

}  // namespace stallmeter::internal
