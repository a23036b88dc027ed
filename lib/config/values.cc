#include "config/values.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <arpa/inet.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

bool IsIpAddress(const std::string& host) {
  in6_addr binary = {};
  if (host.find('\0') != std::string::npos) return false;
  if (host.starts_with('[') && host.ends_with(']')) {
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &binary) == 1;
  }
  return inet_pton(AF_INET, host.c_str(), &binary) == 1;
}

bool IsHostName(std::string_view host) {
  return !host.empty() && std::all_of(host.begin(), host.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  });
}

}  // namespace

std::string Address::ToString() const { return Cat(host, ':', port); }
std::string HttpUrl::ToString() const { return Cat("http://", address.ToString(), path); }

Result<Address> ParseListenAddress(std::string_view text) {
  text = Trim(text);
  const std::size_t colon = text.rfind(':');
  std::string host = colon == std::string_view::npos ? "localhost" : Lower(text.substr(0, colon));
  if (host == "localhost") host = "127.0.0.1";
  if (host.empty()) host = "0.0.0.0";
  const auto port = ParseNumber<std::uint16_t>(text.substr(colon + 1));
  if (port && IsIpAddress(host)) return Address{host, *port};
  return Status::Error(Cat(
      Quote(text), " is not an IP address with a port from 0 to 65535, such as 127.0.0.1:10464"));
}

Result<HttpUrl> ParseHttpUrl(std::string_view text) {
  std::string_view rest = Trim(text);
  if (const std::size_t end = rest.find("://"); end != std::string_view::npos) {
    if (Lower(rest.substr(0, end)) != "http") {
      return Status::Error(Cat(Quote(text), " is not plain http; reach TLS through a local proxy"));
    }
    rest.remove_prefix(end + 3);
  }
  const std::string_view authority = rest.substr(0, rest.find('/'));
  std::string path(rest.substr(authority.size()));
  path.erase(path.find_last_not_of('/') + 1);

  const std::size_t colon =
      authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
  const std::string host = Lower(authority.substr(0, colon));
  const auto port = ParseNumber<std::uint16_t>(
      colon == std::string_view::npos ? "80" : authority.substr(colon + 1));
  const bool plain_path = std::all_of(path.begin(), path.end(), [](char c) {
    return absl::ascii_isgraph(c) && c != '?' && c != '#';
  });
  if ((IsHostName(host) || IsIpAddress(host)) && port && *port != 0 && plain_path) {
    return HttpUrl{{host, *port}, path};
  }
  return Status::Error(Cat(Quote(text), " is not a URL such as http://localhost:9091"));
}

Result<std::chrono::nanoseconds> ParseDuration(std::string_view text) {
  std::string compact = Lower(text);
  std::erase(compact, ' ');
  absl::Duration duration;
  if (absl::ParseDuration(compact, &duration) && duration >= absl::ZeroDuration() &&
      duration != absl::InfiniteDuration()) {
    return absl::ToChronoNanoseconds(duration);
  }
  return Status::Error(
      Cat(Quote(text), " is not a duration with a unit, such as 100ms, 30s or 5m"));
}

std::string FormatDuration(std::chrono::nanoseconds duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

}  // namespace stallmeter::internal
