#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "stallmeter/config.h"
#include "store/labels.h"

namespace stallmeter::internal {

// The labels of a series, ready for every encoder to copy.
class LabelSet {
 public:
  // Names are valid and values are UTF-8. Each of `common` is added unless its name is taken.
  LabelSet(std::vector<Label> labels, const Labels& common);

  std::string_view text() const { return std::string_view(bytes_).substr(0, text_size_); }
  std::string_view wire() const { return std::string_view(bytes_).substr(text_size_); }

  std::vector<Label> pairs() const;
  // Empty if there is no such label.
  std::string_view Get(std::string_view name) const;

  // For maps keyed on a pointer. As in Prometheus, an empty label is the same as none.
  struct Hash {
    std::size_t operator()(const LabelSet* labels) const { return labels->hash_; }
  };
  struct Equal {
    bool operator()(const LabelSet* a, const LabelSet* b) const;
  };

 private:
  std::string bytes_;  // The text, as in a="1",b="2", and then the wire form.
  std::size_t text_size_ = 0;
  std::size_t hash_ = 0;
};

enum class Quotes { kKeep, kEscape };
// Escapes as the text formats do, into room for twice the text. Returns the end.
char* WriteEscaped(char* out, std::string_view text, Quotes quotes);

}  // namespace stallmeter::internal
