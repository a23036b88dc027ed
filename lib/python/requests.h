#pragma once

#include "python/bindings.h"
#include "stallmeter/request.h"

namespace stallmeter::python {

// The request that this task or thread works for, or an empty handle.
Request CurrentRequest();

// Of a scope that `error` ended, or None.
Outcome OutcomeOf(nb::handle error);

}  // namespace stallmeter::python
