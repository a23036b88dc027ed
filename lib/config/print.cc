#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/text.h"
#include "config/keys.h"
#include "stallmeter/config.h"

namespace stallmeter {
namespace internal {
namespace {

// Numbers go through Cat, since yaml-cpp would print them in the host's locale.
void Write(YAML::Emitter& out, double number) { out << Cat(number); }
void Write(YAML::Emitter& out, std::uint32_t count) { out << Cat(count); }
void Write(YAML::Emitter& out, bool flag) { out << flag; }
void Write(YAML::Emitter& out, std::chrono::nanoseconds span) { out << FormatDuration(span); }
void Write(YAML::Emitter& out, const std::string& text) { out << YAML::DoubleQuoted << text; }

template <typename T>
void Write(YAML::Emitter& out, const std::vector<T>& list) {
  out << YAML::Flow << YAML::BeginSeq;
  for (const T& item : list) Write(out, item);
  out << YAML::EndSeq;
}

template <typename T>
void Write(YAML::Emitter& out, const std::map<std::string, T>& map) {
  out << (map.empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
  for (const auto& [name, value] : map) Write(out << name, value);
  out << YAML::EndMap;
}

}  // namespace
}  // namespace internal

std::string Config::ToYaml() const {
  YAML::Emitter out;
  out << YAML::BeginMap;
  std::vector<std::string_view> open;
  internal::ForEachKey(*this, [&](std::string_view path, const auto& member, const auto&...) {
    const std::vector<std::string_view> names = internal::Split(path, '.');
    const auto kept = std::mismatch(open.begin(), open.end(), names.begin(), names.end()).first;
    for (auto closed = open.end() - kept; closed > 0; --closed, open.pop_back())
      out << YAML::EndMap;
    while (open.size() + 1 < names.size()) {
      out << std::string(open.emplace_back(names[open.size()])) << YAML::BeginMap;
    }
    internal::Write(out << std::string(names.back()), member);
  });
  return std::string(out.c_str()) + '\n';
}

}  // namespace stallmeter
