#include "stallmeter/diagnosis.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/text.h"
#include "python/bindings.h"
#include "subjects/host/host.h"

namespace stallmeter::python {

void BindDiagnosis(nb::module_& module) {
  nb::class_<OpSummary>(module, "OpSummary", "How one op of a pipeline spent the window.")
      .def_ro("id", &OpSummary::id)
      .def_ro("type", &OpSummary::type)
      .def_ro("parent_id", &OpSummary::parent_id)
      .def_ro("workers", &OpSummary::workers)
      .def_ro("capacity", &OpSummary::capacity)
      .def_ro("mean_size", &OpSummary::mean_size)
      .def_ro("free", &OpSummary::free)
      .def_ro("starved", &OpSummary::starved)
      .def_ro("blocked", &OpSummary::blocked)
      .def_ro("busy", &OpSummary::busy)
      .def_ro("items_per_second", &OpSummary::items_per_second);

  nb::class_<Advice>(module, "Advice", "What to do about a cause.")
      .def_prop_ro("workers",
                   [](const Advice& self) {
                     return self.workers > 0 ? std::optional(self.workers) : std::nullopt;
                   })
      .def_prop_ro("speedup",
                   [](const Advice& self) {
                     return self.workers > 0 ? std::optional(self.speedup) : std::nullopt;
                   })
      .def_ro("text", &Advice::text);

  nb::class_<Finding>(module, "Finding",
                      "The verdict on one iterator, pipeline or model of a rank.")
      .def_ro("subject", &Finding::subject)
      .def_ro("rank", &Finding::rank)
      .def_prop_ro("verdict", [](const Finding& self) { return VerdictName(self.verdict); })
      .def_prop_ro("cause",
                   [](const Finding& self) {
                     return self.cause ? nb::cast(CauseName(*self.cause)) : nb::none();
                   })
      .def_ro("loss", &Finding::loss)
      .def_ro("had_failures", &Finding::had_failures)
      .def_ro("evidence", &Finding::evidence)
      .def_ro("limits", &Finding::limits)
      .def_ro("stalled_in", &Finding::stalled_in)
      .def_ro("straggler", &Finding::straggler)
      .def_ro("input_wait", &Finding::input_wait)
      .def_ro("device", &Finding::device)
      .def_ro("device_busy", &Finding::device_busy)
      .def_ro("per_second", &Finding::per_second)
      .def_ro("mean_seconds", &Finding::mean_seconds)
      .def_ro("slow_op_id", &Finding::slow_op_id)
      .def_ro("slow_op_type", &Finding::slow_op_type)
      .def_ro("advice", &Finding::advice)
      .def_ro("ops", &Finding::ops)
      .def("__repr__", [](const Finding& self) {
        return internal::Cat('<', self.subject, self.rank.empty() ? "" : " of rank ", self.rank,
                             " is ", VerdictName(self.verdict), ": ", self.evidence, '>');
      });

  module.def(
      "diagnose", [] { return Diagnose().findings; }, nb::call_guard<WithoutGil>());
  nb::class_<Pause>(module, "Pause").def(nb::init<>()).def("end", &Pause::End);
  nb::class_<Training>(module, "Training").def(nb::init<>()).def("end", &Training::End);
  module.def("mark_interactive",
             [] { Registry::Default().state().Attachment<internal::Host>().MarkInteractive(); });
}

}  // namespace stallmeter::python
