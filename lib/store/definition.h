#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stallmeter/collect.h"
#include "stallmeter/metrics.h"

namespace stallmeter::internal {

// The numbers are stored.
enum class Kind {
  kCounter = 1,
  kSeconds = 2,  // A counter whose whole part is in nanoseconds.
  kGauge = 3,
  kAge = 4,  // A gauge that holds a time, and reads as the seconds since then.
  kHistogram = 5,
};

MetricType TypeOf(Kind kind);
std::string_view TypeName(MetricType type);

// All that a reader needs to know of a family.
struct Definition {
  std::string name;
  std::string help;
  Kind kind = Kind::kCounter;
  // Counters and histograms always add, but they too may stay apart by process.
  GaugeMerge merge = GaugeMerge::kSum;
  std::vector<double> bounds = {};
  // A counter whose equally labelled series is added to this one's, so a scrape never shows more
  // in the part than in the whole.
  std::string includes = {};
  // How many times the series limit it may have. Only its writers need this, so it is not stored.
  double room = 1;

  Status Check() const;
  // Each rank gets a record of its own in a slot, and so a series limit of its own.
  std::string Encode(const std::string& rank) const;
  static std::optional<Definition> Decode(std::string_view untrusted);
};

const std::vector<double>& DefaultBounds();

// The label that a type writes on its own lines, or nothing.
std::string_view OwnLabel(MetricType type);

// Fails if, in any format, a family's lines could be taken for those of another that exists.
Status CheckNoClash(const std::string& name, MetricType type,
                    const std::function<std::optional<MetricType>(const std::string&)>& type_of);

}  // namespace stallmeter::internal
