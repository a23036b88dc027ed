#pragma once

#include <string>
#include <string_view>

#include "stallmeter/status.h"

namespace stallmeter::internal {

// The token in a file, without the white space or byte order mark round it.
Result<std::string> ReadBearerToken(const std::string& path);

// Whether an Authorization header carries `token`. Its time does not depend on where they differ.
bool CarriesToken(std::string_view authorization, std::string_view token);

}  // namespace stallmeter::internal
