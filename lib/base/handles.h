#pragma once

#include "stallmeter/status.h"

namespace stallmeter::internal {

inline Status EmptyHandle() { return Status::Error("the handle is empty"); }

// `shared` points to what the copies of a handle share, and is null in an empty one.
template <typename Pointer>
Status StatusOf(const Pointer& shared) {
  return shared == nullptr ? EmptyHandle() : shared->status();
}

}  // namespace stallmeter::internal
