#pragma once

#include <functional>
#include <string_view>

#include "stallmeter/detail/export.h"

namespace stallmeter {

// Takes one line, without its newline. It runs on any thread, at times under the library's own
// locks, so it must not call the library or wait for a thread that does.
using LogSink = std::function<void(std::string_view line)>;

// Sends the library's log lines to `sink`. An empty sink restores standard error.
STALLMETER_EXPORT void SetLogSink(LogSink sink);

}  // namespace stallmeter
