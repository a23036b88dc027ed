#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "stallmeter/request.h"

namespace stallmeter::internal {

inline constexpr std::array<std::string_view, 4> kOutcomeNames = {"ok", "error", "cancelled",
                                                                  "rejected"};

// A value that is none of the enumerators counts as an error.
inline std::size_t IndexOf(Outcome outcome) {
  const auto index = static_cast<std::size_t>(outcome);
  return index < kOutcomeNames.size() ? index : static_cast<std::size_t>(Outcome::kError);
}

}  // namespace stallmeter::internal
