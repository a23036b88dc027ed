#pragma once

#include <string>

#include "stallmeter/registry.h"

namespace stallmeter::internal {

// The instance for all that push STALLMETER_STORE. A push holds the whole store, so under two names
// it would count twice.
inline constexpr char kStoreInstanceVariable[] = "STALLMETER_STORE_INSTANCE";

// The `instance` of the group that a push replaces. By default each host and rank has its own.
std::string PushInstance(const Registry& registry);

}  // namespace stallmeter::internal
