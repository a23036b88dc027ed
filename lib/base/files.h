#pragma once

#include <cstddef>
#include <string>

#include "stallmeter/status.h"

namespace stallmeter::internal {

// Moves a descriptor, since a host that has closed its standard streams must not print into ours.
int AboveStandardStreams(int descriptor);

// The whole file, or "path: cause". A file of more than `max_bytes` is refused.
Result<std::string> ReadFile(const std::string& path, std::size_t max_bytes);

}  // namespace stallmeter::internal
