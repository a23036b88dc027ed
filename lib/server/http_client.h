#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "config/values.h"
#include "stallmeter/config.h"
#include "stallmeter/status.h"

namespace stallmeter::internal {

struct HttpRequest {
  const char* method = "GET";
  HttpUrl url;
  Labels headers = {};  // The caller has checked that they hold no line break.
  std::string body = {};
};

// The body of a 2xx response. `timeout` bounds the wait for it to begin, but not the look-up of the
// host's name or the sending.
Result<std::string> Fetch(const HttpRequest& request, std::chrono::nanoseconds timeout);

}  // namespace stallmeter::internal
