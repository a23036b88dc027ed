#pragma once

#include <cstddef>

#include "stallmeter/config.h"

namespace stallmeter::internal {

inline constexpr std::size_t kMaxConfigBytes = 1 << 20;

// Checks a config that the host filled in, and gives it the canonical spelling.
Result<Config> Canonical(const Config& config);

}  // namespace stallmeter::internal
