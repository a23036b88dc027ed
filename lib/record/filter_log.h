#pragma once

#include <set>
#include <string>
#include <string_view>

#include "stallmeter/config.h"

namespace stallmeter::internal {

class RegistryState;

// Says once what a device filter hides, or which entry of it can match nothing. An attachment of
// the registry. Under the SetupLock.
class FilterLog {
 public:
  explicit FilterLog(RegistryState& /*registry*/) {}

  // `key` names the filter in the config. `uuid` is as for Allows.
  void Explain(std::string_view key, const DeviceFilter& filter, const std::string& device,
               std::string_view uuid = {});

 private:
  void Say(std::string line);

  std::set<std::string> said_;
  // Those in common use, and those that the job has named.
  std::set<std::string> types_ = {"cpu", "gpu", "tpu", "npu", "xpu", "hpu", "mps", "fpga"};
};

}  // namespace stallmeter::internal
