#pragma once

#include <string_view>

namespace stallmeter::internal {

// Writes "stallmeter: <message>" as one line, to the host's sink or to standard error.
void Log(std::string_view message) noexcept;

}  // namespace stallmeter::internal
