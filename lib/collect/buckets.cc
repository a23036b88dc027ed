#include "collect/buckets.h"

#include <cmath>

#include "base/text.h"
#include "store/axis.h"

namespace stallmeter::internal {

std::string BoundText(double bound) {
  if (!std::isfinite(bound)) return Cat(bound);
  if (bound == 0) return "0.0";
  const bool plain = std::abs(bound) >= 1e-4 && std::abs(bound) < 1e6;
  char digits[kMaxNumberBytes];
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(digits, std::to_chars(digits, std::end(digits), bound, format).ptr);
  return plain && text.find('.') == std::string::npos ? text + ".0" : text;
}

Buckets::Buckets(std::vector<double> upper_bounds) : bounds(std::move(upper_bounds)) {
  for (const double bound : bounds) {
    last_cells.push_back(CellOf(bound, bounds));
    line_ends.push_back(Cat("le=\"", BoundText(bound), "\"} "));
  }
  line_ends.emplace_back("le=\"+Inf\"} ");
}

}  // namespace stallmeter::internal
