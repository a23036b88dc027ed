#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// Debian's Abseil has a string_view of its own, so text that crosses our API is handled here.
namespace stallmeter::internal {

// Writes the shortest digits that read back equal, or NaN, +Inf or -Inf, whatever the locale.
// Returns the end. `out` has room for kMaxNumberBytes.
inline constexpr std::size_t kMaxNumberBytes = 32;
char* WriteNumber(char* out, double value);

// Joins strings and numbers.
template <typename... Parts>
std::string Cat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<typename Part>(const Part& part) {
    if constexpr (std::is_floating_point_v<Part>) {
      char digits[kMaxNumberBytes];
      text.append(digits, WriteNumber(digits, part));
    } else if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

// The number that is the whole of `text`, in decimal.
template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string Lower(std::string_view text);
std::string_view Trim(std::string_view text);
// The trimmed parts between separators.
std::vector<std::string_view> Split(std::string_view text, char separator);

bool IsUtf8(std::string_view text);
// Replaces each byte that is not part of a valid sequence with U+FFFD.
std::string ToUtf8(std::string_view text);

// Users' text for a message: valid, with control characters escaped.
std::string OneLine(std::string_view text);
// The same in quotes, and cut if it is long.
std::string Quote(std::string_view text);

// strerror, safe on any thread.
std::string ErrorText(int error_number);

}  // namespace stallmeter::internal
