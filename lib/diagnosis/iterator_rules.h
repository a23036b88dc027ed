#pragma once

#include <deque>

#include "diagnosis/loops.h"
#include "diagnosis/rules.h"

namespace stallmeter::internal {

// `job` has every rank's loops, and `rank` is one of them.
Judged JudgeIterator(const LoopIterator& iterator, const Loops& rank, const std::deque<Loops>& job,
                     const RuleSettings& settings);

}  // namespace stallmeter::internal
