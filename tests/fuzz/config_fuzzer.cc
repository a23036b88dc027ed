#include <cstdint>
#include <cstdlib>

#include "stallmeter/config.h"

// A refusal is one line, and what is accepted prints in a form that reads back the same.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto config = stallmeter::Config::Parse({reinterpret_cast<const char*>(data), size});
  if (!config.ok()) {
    if (config.status().message().find('\n') != std::string::npos) std::abort();
    return 0;
  }
  const auto again = stallmeter::Config::Parse(config->ToYaml());
  if (!again.ok() || again->ToYaml() != config->ToYaml()) std::abort();
  return 0;
}
