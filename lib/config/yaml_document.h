#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

namespace stallmeter::internal {

// The one document in `text`. Throws YAML::Exception if it is malformed, nested too deeply, or
// would be huge with its aliases expanded, so that whoever walks the result need not count.
YAML::Node LoadBoundedDocument(std::string text);

}  // namespace stallmeter::internal
