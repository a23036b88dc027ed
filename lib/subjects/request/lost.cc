#include "subjects/request/lost.h"

#include <map>

#include "subjects/request/metrics.h"
#include "subjects/request/outcome.h"

namespace stallmeter::internal {
namespace {

using namespace request_metrics;

std::string Without(std::string_view name, const LabelSet& labels) {
  std::vector<Label> rest = labels.pairs();
  std::erase_if(rest,
                [&](const Label& label) { return label.name == name || label.value.empty(); });
  return EncodeLabels(std::move(rest));
}

}  // namespace

void CountLostRequests(Snapshot& snapshot) {
  std::map<std::string, double> by_model;
  for (const Sample& sample : snapshot.abandoned(kActive.name)) {
    by_model[Without(kStateLabel, *sample.labels)] += sample.value;
  }
  if (by_model.empty()) return;
  for (Sample& sample : snapshot.mutable_samples(kRequests.name)) {
    if (sample.labels->Get(kOutcomeLabel) != NameOf(Outcome::kLost)) continue;
    const auto found = by_model.find(Without(kOutcomeLabel, *sample.labels));
    if (found != by_model.end()) sample.value += found->second;
  }
}

}  // namespace stallmeter::internal
