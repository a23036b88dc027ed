#pragma once

#include "stallmeter/diagnosis.h"

namespace stallmeter::internal {

inline constexpr int kVerdicts = static_cast<int>(Verdict::kFailing) + 1;

Verdict VerdictOf(Cause cause);
// Lower for what matters more.
int Urgency(const Finding& finding);
// Says what to do, unless the finding has advice with figures or needs none.
void AddGeneralAdvice(Finding& finding);

}  // namespace stallmeter::internal
