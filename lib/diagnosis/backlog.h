#pragma once

#include "diagnosis/rules.h"

namespace stallmeter::internal {

using ModelHistory = Windowed<ModelEvidence>;

// Concludes that the model is backlogged, if it is.
bool JudgeBacklog(const ModelHistory& model, const Window& window, const RuleSettings& settings,
                  Finding& finding);

}  // namespace stallmeter::internal
