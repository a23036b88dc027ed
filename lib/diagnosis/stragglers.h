#pragma once

#include <deque>

#include "diagnosis/rules.h"

namespace stallmeter::internal {

// Compares each iterator with its namesakes on the other ranks.
void MarkStragglers(std::deque<Judged>& all);

}  // namespace stallmeter::internal
