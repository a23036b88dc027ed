#include "collect/label_set.h"

#include <absl/hash/hash.h>

namespace stallmeter::internal {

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

std::vector<Label> LabelSet::pairs() const {
  std::vector<Label> labels;
  ForEachLabel(wire(), [&](const Label& label) {
    labels.push_back(label);
    return true;
  });
  return labels;
}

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
