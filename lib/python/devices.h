#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "stallmeter/cuda.h"
#include "stallmeter/device.h"

namespace stallmeter::python {

// Its series appear when it first times something: a device whose series stay at zero would be
// judged idle. Its timers add to Python's current request. Every call needs the GIL.
class DeviceOp {
 public:
  DeviceOp(std::string name, std::string device)
      : name_(std::move(name)), device_(std::move(device)) {}

  DeviceTimer TimeHost();
  cuda::ScopedTimer TimeStream(std::uintptr_t stream);

  const std::string& name() const { return name_; }
  const std::string& device() const { return device_; }

 private:
  const DeviceOpMetrics& Metrics();

  std::optional<DeviceOpMetrics> metrics_;
  const std::string name_;
  const std::string device_;
};

}  // namespace stallmeter::python
