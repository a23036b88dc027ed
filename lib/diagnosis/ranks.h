#pragma once

#include <map>
#include <string>

#include "diagnosis/window.h"
#include "stallmeter/diagnosis.h"

namespace stallmeter::internal {

// Judges each rank's subjects, compares the ranks, and puts what matters most first.
Diagnosis JudgeRanks(const std::map<std::string, Window>& ranks, double stall_after);

}  // namespace stallmeter::internal
