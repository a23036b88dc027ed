#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "stallmeter/status.h"

// Values that both the config and the command line take.
namespace stallmeter::internal {

struct Address {
  std::string host;  // An IPv6 address keeps its brackets.
  int port = 0;

  std::string ToString() const;
};

// "ip:port", "localhost:port", "port" for loopback, or ":port" for every IPv4 interface.
Result<Address> ParseListenAddress(std::string_view text);

struct HttpUrl {
  Address address;
  std::string path;  // Without a slash at the end.

  std::string ToString() const;
};

// "http://host[:port][/path]". The scheme may be left out.
Result<HttpUrl> ParseHttpUrl(std::string_view text);

// "100ms", "1m30s".
Result<std::chrono::nanoseconds> ParseDuration(std::string_view text);
std::string FormatDuration(std::chrono::nanoseconds duration);

}  // namespace stallmeter::internal
