#include "base/proc.h"

#include <string_view>

#include "base/files.h"
#include "base/text.h"

namespace stallmeter::internal {

std::string ReadProcFile(const std::string& folder, const char* name) {
  constexpr std::size_t kMostBytes = 256 << 20;
  auto text = ReadFile(Cat(folder, '/', name), kMostBytes);
  return text.ok() ? *std::move(text) : "";
}

std::vector<std::string> ReadProcList(const std::string& folder, const char* name, char separator) {
  const std::string text = ReadProcFile(folder, name);
  std::vector<std::string> parts;
  for (const std::string_view part : Split(text, separator)) {
    if (!part.empty()) parts.emplace_back(part);
  }
  return parts;
}

ProcStat::ProcStat(const std::string& folder) {
  const std::string text = ReadProcFile(folder, "stat");
  // The second field, the program's name in brackets, may hold spaces.
  fields_.resize(2);
  for (const auto field : Split(std::string_view(text).substr(text.rfind(')') + 1), ' ')) {
    fields_.push_back(ParseNumber<std::uint64_t>(field));
  }
}

std::optional<std::uint64_t> ProcStat::operator[](Field field) const {
  return static_cast<std::size_t>(field) < fields_.size() ? fields_[field] : std::nullopt;
}

}  // namespace stallmeter::internal
