#include "base/names.h"

#include <absl/strings/ascii.h>

#include <cmath>

#include "base/text.h"

namespace stallmeter::internal {
namespace {

Status CheckName(std::string_view what, std::string_view name, std::string_view punctuation) {
  const auto failure = [&](const auto&... why) {
    return Status::Error(Cat("the ", what, " name ", Quote(name), ' ', why...));
  };
  if (name.empty()) return failure("is empty");
  if (name.size() > kMaxNameBytes) return failure("is over ", kMaxNameBytes, " bytes");
  if (absl::ascii_isdigit(name[0])) return failure("starts with a digit");
  for (const char c : name) {
    if (absl::ascii_isalnum(c) || punctuation.find(c) != std::string_view::npos) continue;
    return failure("may have only ASCII letters, digits and ", Quote(punctuation));
  }
  if (name.starts_with("__")) return failure("starts with \"__\", which Prometheus reserves");
  return {};
}

}  // namespace

Status CheckMetricName(std::string_view name) { return CheckName("metric", name, "_:"); }
Status CheckLabelName(std::string_view name) { return CheckName("label", name, "_"); }

Status CheckBounds(std::span<const double> bounds) {
  if (bounds.size() > kMaxBounds) return Status::Error(Cat("over ", kMaxBounds, " bounds"));
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (!std::isfinite(bounds[i])) return Status::Error(Cat("bound ", bounds[i], " is not finite"));
    if (i > 0 && bounds[i] <= bounds[i - 1]) {
      return Status::Error(Cat("bounds must rise, but ", bounds[i], " follows ", bounds[i - 1]));
    }
  }
  return {};
}

}  // namespace stallmeter::internal
