#pragma once

#include <string>
#include <string_view>

#include "stallmeter/config.h"
#include "stallmeter/status.h"

namespace stallmeter::internal {

// The label for a device as any framework spells it: lower-case "type:index".
Result<std::string> DeviceLabel(std::string_view name);

// A filter entry in the spelling that Allows expects.
Result<std::string> CanonicalFilterEntry(std::string_view entry);

// `filter` has canonical entries, as every config in a Registry does.
bool Allows(const DeviceFilter& filter, const std::string& label, std::string_view uuid = {});

}  // namespace stallmeter::internal
