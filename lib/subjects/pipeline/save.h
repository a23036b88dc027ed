#pragma once

#include <string>

#include "stallmeter/status.h"
#include "subjects/pipeline/profile.h"

namespace stallmeter::internal {

// Writes `folder`/pipeline_profiling_<rank>.json, whole or not at all, and returns its path.
Result<std::string> SaveProfile(const Profile& profile, const std::string& folder, int rank);

}  // namespace stallmeter::internal
