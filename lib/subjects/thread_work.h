#pragma once

#include <cstdint>

#include "subjects/subject_id.h"

namespace stallmeter::internal {

class LoopThread;
class RequestContext;

// What a thread works for. It is one variable, since in a shared library each costs a call.
struct ThreadWork {
  RequestContext* request = nullptr;  // The current one. It counts as a handle.
  // The requests that it has started and not finished, all of the latest model.
  SubjectId model = SubjectId::kNone;
  std::uint32_t started = 0;
  LoopThread* loop = nullptr;
};

inline constinit thread_local ThreadWork this_thread_work;

}  // namespace stallmeter::internal
