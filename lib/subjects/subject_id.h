#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace stallmeter::internal {

// A model or a loop for which a device may work, as a number that open work can carry.
enum class SubjectId : std::uint32_t { kNone = 0 };

// The same for equal names. Names are kept for good, so past `limit` of them a new one gets kNone.
SubjectId IdOfSubject(const std::string& name, std::size_t limit);
std::string NameOfSubject(SubjectId id);

std::string ModelSubject(std::string_view name, std::string_view version);
std::string LoopSubject(int number);
inline constexpr std::string_view kModelPrefix = "model/";
inline constexpr std::string_view kLoopPrefix = "loop/";

}  // namespace stallmeter::internal
