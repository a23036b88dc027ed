#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <system_error>

namespace stallmeter::internal {
namespace {

// The length of the UTF-8 sequence that starts `text`, or 0 if it is not well formed.
std::size_t SequenceLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  std::uint32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  const std::uint32_t smallest = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < smallest || code > 0x10FFFF || surrogate ? 0 : length;
}

}  // namespace

char* WriteNumber(char* out, double value) {
  // Most samples are whole, which is both quicker to print and easier to read without an exponent.
  if (std::abs(value) < 1e18 && value == static_cast<double>(static_cast<std::int64_t>(value))) {
    return std::to_chars(out, out + kMaxNumberBytes, static_cast<std::int64_t>(value)).ptr;
  }
  if (std::isfinite(value)) return std::to_chars(out, out + kMaxNumberBytes, value).ptr;
  const std::string_view word = std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
  return std::copy(word.begin(), word.end(), out);
}

std::string Lower(std::string_view text) {
  std::string lower(text);
  absl::AsciiStrToLower(&lower);
  return lower;
}

std::string_view Trim(std::string_view text) {
  const auto trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {trimmed.data(), trimmed.size()};
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(Trim(text.substr(0, end)));
  }
  return parts;
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = SequenceLength(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string ToUtf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::size_t length = SequenceLength(text);
    valid += length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return valid;
}

std::string OneLine(std::string_view text) {
  std::string line;
  for (const char c : ToUtf8(text)) {
    if (absl::ascii_iscntrl(c)) {
      line += absl::CHexEscape({&c, 1});
    } else {
      line += c;
    }
  }
  return line;
}

std::string Quote(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  return Cat('"', OneLine(text.substr(0, kLongest)), text.size() > kLongest ? "...\"" : "\"");
}

std::string ErrorText(int error_number) { return std::generic_category().message(error_number); }

}  // namespace stallmeter::internal
