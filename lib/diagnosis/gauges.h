#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "collect/snapshot.h"
#include "stallmeter/diagnosis.h"

namespace stallmeter::internal {

// Findings as metrics, ready to be copied into any number of scrapes.
class DiagnosisGauges {
 public:
  // Making labels is most of the work, so those of `earlier`, if any, serve again.
  DiagnosisGauges(const Diagnosis& diagnosis, Labels common_labels, const DiagnosisGauges* earlier);

  // They point into this.
  const std::vector<FamilySnapshot>& families() const { return families_; }

 private:
  struct SubjectLabels {
    std::shared_ptr<const std::vector<LabelSet>>
        by_verdict;  // With each in turn, and then with none.
    std::optional<Cause> cause;
    std::shared_ptr<const LabelSet> with_cause;
  };
  using Key = std::pair<std::string, std::string>;  // The subject and the rank.

  LabelSet MakeLabels(const Finding& finding, std::vector<Label> labels) const;
  SubjectLabels LabelsFor(const Key& key, const Finding& finding,
                          const DiagnosisGauges* earlier) const;

  const Labels common_labels_;
  absl::flat_hash_map<Key, SubjectLabels> subjects_;
  std::deque<LabelSet> slow_ops_;
  std::vector<FamilySnapshot> families_;
};

}  // namespace stallmeter::internal
