#pragma once

#include <cstdint>
#include <optional>

#include "python/bindings.h"

namespace stallmeter::python {

// Once, before any BytesIn.
void ImportSizeRules();

// The bytes of the tensors, arrays and strings in `batch`. What cannot be measured counts as 0.
// Nothing, with the Python error set, if a KeyboardInterrupt or the like arrives meanwhile.
std::optional<std::uint64_t> BytesIn(PyObject* batch);

}  // namespace stallmeter::python
