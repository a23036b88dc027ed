#pragma once

#include "job/process.h"

namespace stallmeter::internal {

inline constexpr char kStoreVariable[] = "STALLMETER_STORE";

// Whether Python's multiprocessing started it, by spawn or through its fork server.
bool IsOfMultiprocessing(const Process& process);

// The program whose worker this process is, through any number of others, or else itself. Workers
// are forked children, those of Python's multiprocessing, and the ranks that Lightning starts.
Process HeadOfFamily();

}  // namespace stallmeter::internal
