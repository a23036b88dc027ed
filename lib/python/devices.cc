// The timers behind stallmeter/_devices.py.

#include "python/devices.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "config/devices.h"
#include "python/requests.h"

namespace stallmeter::python {

const DeviceOpMetrics& DeviceOp::Metrics() {
  if (!metrics_) PrepareJob();  // Other threads may run meanwhile.
  if (!metrics_) metrics_ = Checked(DeviceOpMetrics(name_, device_));
  return *metrics_;
}

// Python's current request follows tasks and not threads, so it is the library's only while a timer
// starts.
DeviceTimer DeviceOp::TimeHost() {
  const DeviceOpMetrics& metrics = Metrics();
  Request request = CurrentRequest();
  if (!request) return metrics.TimeBlocking();
  const RequestScope scope(std::move(request));
  return metrics.TimeBlocking();
}

cuda::ScopedTimer DeviceOp::TimeStream(std::uintptr_t stream) {
  const DeviceOpMetrics& metrics = Metrics();
  const RequestScope scope(CurrentRequest());
  const WithoutGil unlocked;
  return {metrics, reinterpret_cast<CUstream_st*>(stream)};  // NOLINT(performance-no-int-to-ptr)
}

void BindDevices(nb::module_& module) {
  module.def("device_label", [](std::string_view device) {
    return ValueOrRaise(internal::DeviceLabel(device), PyExc_ValueError);
  });
  // Calling it stops it.
  nb::class_<cuda::ScopedTimer>(module, "StreamTimer")
      .def(
          "__call__",
          [](cuda::ScopedTimer& self, nb::handle error) {
            Waiting([&self, outcome = OutcomeOf(error)] { self.Stop(outcome); });
          },
          nb::arg().none());

  nb::class_<DeviceOp>(module, "DeviceOp")
      .def(nb::init<std::string, std::string>())
      .def("time_stream", &DeviceOp::TimeStream)
      .def("__reduce__", [](const DeviceOp& self) {
        return nb::make_tuple(nb::type<DeviceOp>(), nb::make_tuple(self.name(), self.device()));
      });
}

}  // namespace stallmeter::python
