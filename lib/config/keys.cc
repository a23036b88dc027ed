#include "config/keys.h"

namespace stallmeter::internal {

Result<std::string> CanonicalListen(std::string_view text) {
  const auto address = ParseListenAddress(text);
  if (!address.ok()) return address.status();
  return address->ToString();
}

Result<std::string> CanonicalUrlOrEmpty(std::string_view text) {
  if (text.empty()) return std::string();
  const auto url = ParseHttpUrl(text);
  if (!url.ok()) return url.status();
  return url->ToString();
}

Result<std::string> AnyText(std::string_view text) { return std::string(text); }

Result<std::string> NonEmptyText(std::string_view text) {
  if (text.empty()) return Status::Error("it is empty");
  return std::string(text);
}

}  // namespace stallmeter::internal
