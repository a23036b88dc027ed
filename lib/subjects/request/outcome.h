#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "stallmeter/request.h"

namespace stallmeter::internal {

inline constexpr std::array<std::string_view, 6> kOutcomeNames = {
    "ok", "error", "cancelled", "rejected", "timeout", "lost"};

// A value that is none of the enumerators counts as an error.
inline std::size_t IndexOf(Outcome outcome) {
  const auto index = static_cast<std::size_t>(outcome);
  return index < kOutcomeNames.size() ? index : static_cast<std::size_t>(Outcome::kError);
}

inline std::string_view NameOf(Outcome outcome) { return kOutcomeNames[IndexOf(outcome)]; }

}  // namespace stallmeter::internal
