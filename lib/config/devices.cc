#include "config/devices.h"

#include <absl/strings/ascii.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

// "/job:w/device:CUDA:1" becomes "gpu:1".
std::string Simplify(std::string_view spelling) {
  std::string name = Lower(Trim(spelling));
  name.erase(0, name.rfind('/') + 1);
  if (name.starts_with("device:")) name.erase(0, name.find(':') + 1);
  if (name.substr(0, name.find_first_of(":*")) == "cuda") name.replace(0, 4, "gpu");
  return name;
}

bool HasOnly(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [&](char c) {
    return absl::ascii_isalnum(c) || punctuation.find(c) != std::string_view::npos;
  });
}

bool Matches(const std::string& entry, const std::string& label, const std::string& uuid) {
  const auto glob = [&](const std::string& text) {
    return !text.empty() && fnmatch(entry.c_str(), text.c_str(), 0) == 0;
  };
  const bool prefixed = uuid.starts_with("gpu-") || uuid.starts_with("mig-");
  return glob(label) || glob(TypeOfDevice(label)) || glob(uuid) ||
         (prefixed && entry == uuid.substr(4));
}

}  // namespace

Result<std::string> DeviceLabel(std::string_view name) {
  const std::string simple = Simplify(name);
  const std::size_t colon = simple.find(':');
  const std::string type = simple.substr(0, colon);
  const auto index =
      ParseNumber<std::uint32_t>(colon == std::string::npos ? "0" : &simple[colon + 1]);
  if (HasOnly(type, "_-") && absl::ascii_isalpha(type[0]) && index) return Cat(type, ':', *index);
  return Status::Error(Cat(Quote(name), " is not a device name, such as CPU or cuda:1"));
}

std::string TypeOfDevice(std::string_view label) {
  return std::string(label.substr(0, label.find(':')));
}

Result<std::string> CanonicalFilterEntry(std::string_view entry) {
  const std::string simple = Simplify(entry);
  const bool is_glob = simple.find_first_of("*?[") != std::string::npos;
  if (!is_glob && simple.find(':') != std::string::npos) return DeviceLabel(entry);
  if (ParseNumber<int>(simple)) {
    return Status::Error(Cat(Quote(entry), " needs a device type, as in gpu:", simple));
  }
  if (HasOnly(simple, is_glob ? "_-:*?[]!" : "_-")) return simple;
  return Status::Error(Cat(Quote(entry), " is not a device type, name, glob or UUID"));
}

bool Allows(const DeviceFilter& filter, const std::string& label, std::string_view uuid) {
  const std::string lower_uuid = Lower(uuid);
  const auto matches = [&](const std::string& entry) { return Matches(entry, label, lower_uuid); };
  return std::any_of(filter.include.begin(), filter.include.end(), matches) &&
         std::none_of(filter.exclude.begin(), filter.exclude.end(), matches);
}

bool MayBeUuid(const std::string& entry) {
  return entry.find('-') != std::string::npos && entry.find(':') == std::string::npos;
}

bool MayMatch(const std::string& entry, const std::set<std::string>& types) {
  return MayBeUuid(entry) || std::ranges::any_of(types, [&](const std::string& type) {
           return fnmatch(TypeOfDevice(entry).c_str(), type.c_str(), 0) == 0 ||
                  Matches(entry, type + ":0", "");
         });
}

}  // namespace stallmeter::internal
