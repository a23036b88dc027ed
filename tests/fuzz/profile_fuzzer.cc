#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "diagnosis/pipeline_rules.h"
#include "subjects/pipeline/profile.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using stallmeter::internal::Profile;
  const auto profile = Profile::Parse(std::string_view(reinterpret_cast<const char*>(data), size));
  if (!profile.ok()) return 0;
  // What is written reads back, and gets the same diagnosis.
  const auto again = Profile::Parse(profile->ToJson());
  if (!again.ok() || JudgeProfile(*profile, "p").ToJson() != JudgeProfile(*again, "p").ToJson()) {
    std::abort();
  }
  return 0;
}
