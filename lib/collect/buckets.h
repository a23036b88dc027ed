#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stallmeter::internal {

// A bound or quantile as Prometheus 3 spells it (1.0, 0.0001, 1e-05), so that a series keeps its
// identity whichever format and server version carry it.
std::string BoundText(double bound);

// The classic buckets of a histogram, as a reader needs them.
struct Buckets {
  explicit Buckets(std::vector<double> upper_bounds);

  std::vector<double> bounds;             // Without +Inf.
  std::vector<std::uint32_t> last_cells;  // On the axis, of each bound's bucket.
  std::vector<std::string> line_ends;     // `le="0.1"} ` for each bound, and then for +Inf.
};

}  // namespace stallmeter::internal
