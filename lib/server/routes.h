#pragma once

#include "record/registry_state.h"
#include "server/http_exchange.h"

namespace stallmeter::internal {

// Answers one request to the endpoint.
void Route(RegistryState& registry, HttpExchange& exchange);

}  // namespace stallmeter::internal
