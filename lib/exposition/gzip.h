#pragma once

#include <memory>
#include <string_view>

#include "exposition/output.h"

namespace stallmeter::internal {

// Compresses a body on its way to a Sink.
class Gzip {
 public:
  explicit Gzip(Sink sink);
  ~Gzip();
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;

  void Write(std::string_view piece);
  void Finish();

 private:
  struct Stream;

  Output out_;
  const std::unique_ptr<Stream> stream_;  // Far too large for a server thread's stack.
};

}  // namespace stallmeter::internal
