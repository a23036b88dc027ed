#pragma once

#include <vector>

#include "collect/snapshot.h"
#include "exposition/output.h"

namespace stallmeter::internal {

void EncodeText(const Snapshot& snapshot, Output& out);
void EncodeOpenMetrics(const Snapshot& snapshot, Output& out);
void EncodeProtobuf(const Snapshot& snapshot, Output& out);

// False if OpenMetrics would have to leave out a sum and count, as it must for negative values.
bool FitsOpenMetrics(const Snapshot& snapshot);

inline std::vector<Label> LabelsOf(const StoredExemplar& exemplar) {
  std::vector<Label> labels;
  if (!exemplar.trace_id.empty()) labels.push_back({"trace_id", exemplar.trace_id});
  if (!exemplar.request_id.empty()) labels.push_back({"request_id", exemplar.request_id});
  return labels;
}

}  // namespace stallmeter::internal
