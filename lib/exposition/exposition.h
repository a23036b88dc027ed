#pragma once

#include <string>
#include <string_view>

#include "exposition/gather.h"
#include "exposition/negotiation.h"
#include "exposition/output.h"

namespace stallmeter::internal {

// One scrape: the metrics as they are now, in the best format that an Accept header allows.
class Exposition {
 public:
  Exposition(RegistryState& registry, std::string_view accept,
             Extent extent = Extent::kWithProcess);

  const char* content_type() const { return ContentType(format_); }
  void WriteTo(const Sink& sink) const;
  std::string ToString() const;

 private:
  class Meter;

  Meter& meter_;
  const Nanos start_;
  const Accepted accepted_;
  const Snapshot snapshot_;
  const Format format_;
};

}  // namespace stallmeter::internal
