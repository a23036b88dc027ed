#include "server/bearer_token.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/files.h"
#include "base/names.h"
#include "base/text.h"

namespace stallmeter::internal {

Result<std::string> ReadBearerToken(const std::string& path) {
  const auto contents = ReadFile(path, kMaxTextBytes);
  if (!contents.ok()) return contents.status();
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view token = *contents;
  if (token.starts_with(kByteOrderMark)) token.remove_prefix(kByteOrderMark.size());
  token = Trim(token);
  if (!token.empty() && std::all_of(token.begin(), token.end(), absl::ascii_isgraph)) {
    return std::string(token);
  }
  return Status::Error(Cat(OneLine(path), ": expected a token, as one word of ASCII text"));
}

bool CarriesToken(std::string_view authorization, std::string_view token) {
  constexpr std::string_view kScheme = "bearer ";
  if (Lower(authorization.substr(0, kScheme.size())) != kScheme) return false;
  const std::string_view offered = Trim(authorization.substr(kScheme.size()));
  volatile std::size_t difference = offered.size() ^ token.size();
  for (std::size_t i = 0; i < offered.size(); ++i) {
    difference = difference | static_cast<unsigned char>(offered[i] ^ token[i % token.size()]);
  }
  return difference == 0;
}

}  // namespace stallmeter::internal
