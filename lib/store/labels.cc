#include "store/labels.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "base/names.h"
#include "base/text.h"

namespace stallmeter::internal {

std::string EncodeLabels(std::vector<Label> labels) {
  std::stable_sort(labels.begin(), labels.end(), [](auto& a, auto& b) { return a.name < b.name; });
  std::string wire;
  protozero::pbf_writer metric(wire);
  std::string_view previous;
  for (const auto& [name, value] : labels) {
    if (std::exchange(previous, name) == name) continue;
    protozero::pbf_writer pair(metric, kLabelField);
    pair.add_string(kLabelNameField, name.data(), name.size());
    pair.add_string(kLabelValueField, value.data(), value.size());
  }
  return wire;
}

std::optional<std::vector<Label>> DecodeLabels(std::string_view untrusted) try {
  std::vector<Label> labels;
  bool valid = true;
  ForEachLabel(untrusted, [&](const Label& label) {
    labels.push_back(label);
    return valid = CheckLabelName(label.name).ok() && IsUtf8(label.value);
  });
  return valid ? std::optional(std::move(labels)) : std::nullopt;
} catch (const protozero::exception&) {
  return std::nullopt;
}

}  // namespace stallmeter::internal
