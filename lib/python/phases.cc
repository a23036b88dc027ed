#include "stallmeter/phases.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/bindings.h"

namespace stallmeter::python {

void BindPhases(nb::module_& module) {
  nb::class_<PhaseRun>(module, "PhaseRun", "One run through the phases.")
      .def("lap", &PhaseRun::Lap, "Ends the current phase and begins the next.")
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [](PhaseRun& self, const nb::args& /*exception*/) { self = {}; });

  nb::class_<PhaseMetrics>(module, "Phases", "Times the consecutive phases of one operation.")
      .def(
          "__init__",
          [](PhaseMetrics* self, std::string_view op, const std::vector<std::string>& phases) {
            PrepareJob();
            new (self) PhaseMetrics(Checked(PhaseMetrics(op, phases)));
          },
          nb::arg("op"), nb::arg("phases"))
      .def("start", &PhaseMetrics::Start,
           "Begins the first phase. A run that ends early keeps the laps that it finished.");
}

}  // namespace stallmeter::python
