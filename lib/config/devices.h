#pragma once

#include <set>
#include <string>
#include <string_view>

#include "stallmeter/config.h"
#include "stallmeter/status.h"

namespace stallmeter::internal {

// The label for a device as any framework spells it: lower-case "type:index".
Result<std::string> DeviceLabel(std::string_view name);

// "gpu" for the label "gpu:1".
std::string TypeOfDevice(std::string_view label);

// A filter entry in the spelling that Allows expects.
Result<std::string> CanonicalFilterEntry(std::string_view entry);

// `filter` has canonical entries, as every config in a Registry does.
bool Allows(const DeviceFilter& filter, const std::string& label, std::string_view uuid = {});
// Whether a canonical entry is a UUID, or could match a device of one of these types.
bool MayMatch(const std::string& entry, const std::set<std::string>& types);

// Whether the entry is a UUID, or a glob that may match one.
bool MayBeUuid(const std::string& entry);

}  // namespace stallmeter::internal
