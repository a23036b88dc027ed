#pragma once

#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace stallmeter::internal {

struct Label {
  std::string_view name;
  std::string_view value;

  bool operator==(const Label&) const = default;
};

// Labels as the store keeps them: sorted, as the `label` fields of Prometheus' Metric message.
// Where a name repeats, the first one stays.
std::string EncodeLabels(std::vector<Label> labels);
// Nothing if the bytes are malformed, or are not valid names with UTF-8 values.
std::optional<std::vector<Label>> DecodeLabels(std::string_view untrusted);

inline constexpr int kLabelField = 1;
inline constexpr int kLabelNameField = 1;
inline constexpr int kLabelValueField = 2;

// Calls `visit` on each of the encoded labels until it returns false. Malformed bytes throw.
template <typename Visit>
void ForEachLabel(std::string_view wire, const Visit& visit) {
  const auto read_text = [](protozero::pbf_reader& message, int field) -> std::string_view {
    if (!message.next(field, protozero::pbf_wire_type::length_delimited)) return {};
    const protozero::data_view view = message.get_view();
    return {view.data(), view.size()};
  };
  protozero::pbf_reader metric(wire.data(), wire.size());
  while (metric.next(kLabelField, protozero::pbf_wire_type::length_delimited)) {
    protozero::pbf_reader pair = metric.get_message();
    const std::string_view name = read_text(pair, kLabelNameField);
    if (!visit(Label{name, read_text(pair, kLabelValueField)})) return;
  }
}

}  // namespace stallmeter::internal
