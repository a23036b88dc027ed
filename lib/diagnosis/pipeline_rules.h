#pragma once

#include <deque>
#include <string>

#include "diagnosis/loops.h"
#include "diagnosis/rules.h"
#include "diagnosis/slow_op.h"
#include "subjects/pipeline/profile.h"

namespace stallmeter::internal {

// Adds the rank's pipelines to `judged`, which ends with its iterators. One that waits for a
// pipeline learns the slow op.
void JudgePipelines(const Loops& rank, const RuleSettings& settings, std::deque<Judged>& judged);

// For a pipeline with no iterator to say how long its consumer waits.
void JudgeQueues(const PipelineSummary& pipeline, const std::optional<DeviceUse>& device,
                 Finding& finding);

Diagnosis JudgeProfile(const Profile& profile, const std::string& name);

}  // namespace stallmeter::internal
