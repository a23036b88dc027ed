#pragma once

#include <string_view>

namespace stallmeter::internal {

enum class Format { kText, kOpenMetrics, kProtobuf };

struct Accepted {
  Format best = Format::kText;  // Also when the header names nothing that we speak.
  bool text = false;            // Whether the header allows text 0.0.4 at all.
};

Accepted ParseAccept(std::string_view accept);
bool AcceptsGzip(std::string_view accept_encoding);
const char* ContentType(Format format);

}  // namespace stallmeter::internal
