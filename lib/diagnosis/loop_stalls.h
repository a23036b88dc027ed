#pragma once

#include <deque>

#include "diagnosis/loops.h"
#include "diagnosis/rules.h"

namespace stallmeter::internal {

// Concludes that the iterator's loop is stalled, or that this cannot be told. False if it goes on.
// `job` has every rank's loops, and `rank` is one of them.
bool JudgeLoopStall(const LoopIterator& iterator, const Loops& rank, const std::deque<Loops>& job,
                    const RuleSettings& settings, Finding& finding);

}  // namespace stallmeter::internal
