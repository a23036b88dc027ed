#pragma once

#include <string>

#include "stallmeter/diagnosis.h"

// Numbers and names as a sentence gives them.
namespace stallmeter::internal {

inline constexpr const char* kCutShort =
    "it lacks some series, perhaps for want of limits.series_per_metric";

std::string Percent(double share);                    // "42%"
std::string Rounded(double number);                   // "2.1", "130"
std::string Duration(double seconds);                 // "12 ms"
std::string Counted(double count, const char* noun);  // "1 worker", "2 workers"
std::string OpName(const OpSummary& op);              // "decode (op 1)"

}  // namespace stallmeter::internal
