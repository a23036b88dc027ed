#pragma once

#include <deque>

#include "diagnosis/rules.h"

namespace stallmeter::internal {

void JudgeModels(const RankEvidence& rank, const RuleSettings& settings,
                 std::deque<Judged>& judged);

}  // namespace stallmeter::internal
