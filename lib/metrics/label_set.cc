#include "metrics/label_set.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/names.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

constexpr int kLabelField = 1;
constexpr int kNameField = 1;
constexpr int kValueField = 2;

std::string_view ReadText(protozero::pbf_reader& message, int field) {
  if (!message.next(field, protozero::pbf_wire_type::length_delimited)) return {};
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

// Calls `visit` on each label until it returns false.
template <typename Visit>
void ForEachLabel(std::string_view wire, const Visit& visit) {
  protozero::pbf_reader metric(wire.data(), wire.size());
  while (metric.next(kLabelField, protozero::pbf_wire_type::length_delimited)) {
    protozero::pbf_reader pair = metric.get_message();
    const std::string_view name = ReadText(pair, kNameField);
    if (!visit(Label{name, ReadText(pair, kValueField)})) return;
  }
}

std::vector<Label> Pairs(std::string_view wire) {
  std::vector<Label> labels;
  ForEachLabel(wire, [&](const Label& label) {
    labels.push_back(label);
    return true;
  });
  return labels;
}

}  // namespace

std::string EncodeLabels(std::vector<Label> labels) {
  std::stable_sort(labels.begin(), labels.end(), [](auto& a, auto& b) { return a.name < b.name; });
  std::string wire;
  protozero::pbf_writer metric(wire);
  std::string_view previous;
  for (const auto& [name, value] : labels) {
    if (std::exchange(previous, name) == name) continue;
    protozero::pbf_writer pair(metric, kLabelField);
    pair.add_string(kNameField, name.data(), name.size());
    pair.add_string(kValueField, value.data(), value.size());
  }
  return wire;
}

std::optional<std::vector<Label>> DecodeLabels(std::string_view untrusted) try {
  std::vector<Label> labels = Pairs(untrusted);
  for (const auto& [name, value] : labels) {
    if (!CheckLabelName(name).ok() || !IsUtf8(value)) return std::nullopt;
  }
  return labels;
} catch (const protozero::exception&) {
  return std::nullopt;
}

LabelSet::LabelSet(std::vector<Label> labels, const Labels& common) {
  for (const auto& [name, value] : common) labels.push_back({name, value});
  const std::string wire = EncodeLabels(std::move(labels));
  std::string text;
  ForEachLabel(wire, [&](const Label& label) {
    text.append(text.empty() ? "" : ",").append(label.name).append("=\"");
    const std::size_t start = text.size();
    text.resize(start + 2 * label.value.size());
    text.resize(WriteEscaped(&text[start], label.value, Quotes::kEscape) - text.data());
    text += '"';
    if (!label.value.empty()) hash_ = absl::HashOf(hash_, label.name, label.value);
    return true;
  });
  text_size_ = text.size();
  bytes_.reserve(text.size() + wire.size());
  bytes_.append(text).append(wire);
}

std::vector<Label> LabelSet::pairs() const { return Pairs(wire()); }

std::string_view LabelSet::Get(std::string_view name) const {
  std::string_view value;
  ForEachLabel(wire(), [&](const Label& label) {
    if (label.name == name) value = label.value;
    return label.name < name;
  });
  return value;
}

bool LabelSet::Equal::operator()(const LabelSet* a, const LabelSet* b) const {
  const auto with_values = [](const LabelSet* labels) {
    std::vector<Label> pairs = labels->pairs();
    std::erase_if(pairs, [](const Label& label) { return label.value.empty(); });
    return pairs;
  };
  return a->hash_ == b->hash_ && (a->bytes_ == b->bytes_ || with_values(a) == with_values(b));
}

char* WriteEscaped(char* out, std::string_view text, Quotes quotes) {
  for (const char c : text) {
    if (c == '\\' || c == '\n' || (c == '"' && quotes == Quotes::kEscape)) *out++ = '\\';
    *out++ = c == '\n' ? 'n' : c;
  }
  return out;
}

}  // namespace stallmeter::internal
