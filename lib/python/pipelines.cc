// The handles behind stallmeter/_pipelines.py.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python/bindings.h"
#include "record/registry_state.h"
#include "stallmeter/pipeline.h"
#include "subjects/pipeline/metrics.h"
#include "subjects/pipeline/pipeline_op.h"

namespace stallmeter::python {

void BindPipelines(nb::module_& module) {
  nb::class_<OpWork>(module, "OpWork").def("finish", &OpWork::Finish);

  nb::class_<PipelineOp>(module, "PipelineOp")
      .def_prop_ro("id", &PipelineOp::id)
      .def("set_queue_size", &PipelineOp::SetQueueSize)
      .def("report_queue_size",
           [](const PipelineOp& self, std::size_t size, double good_for) {
             internal::Op::Of(self)->SetQueueSize(size, FromSeconds(good_for));
           })
      .def("set_workers", &PipelineOp::SetWorkers)
      .def("start_work", &PipelineOp::StartWork)
      .def("add_work", [](const PipelineOp& self, double seconds, std::uint64_t items) {
        self.AddWork(FromSeconds(seconds), items);
      });

  nb::class_<PipelineMetrics>(module, "Pipeline")
      .def("__init__",
           [](PipelineMetrics* self, std::string_view name) {
             new (self) PipelineMetrics(Checked(PipelineMetrics(name)));
           })
      .def("add_op",
           [](const PipelineMetrics& self, std::string_view type, std::vector<PipelineOp> inputs,
              int workers, std::size_t capacity) {
             return Checked(self.AddOp(type, {std::move(inputs), workers, capacity, {}}));
           })
      .def("sample", &PipelineMetrics::Sample)
      .def("now", [](const PipelineMetrics& self) { return ToSeconds(self.now()); })
      .def("sizes",
           [](const PipelineMetrics& self, const PipelineOp& op, double from, double to) {
             std::vector<std::pair<double, std::size_t>> sizes;
             for (const auto& [time, size] : ValueOrRaise(
                      self.Sizes(op, FromSeconds(from), FromSeconds(to)), PyExc_ValueError)) {
               sizes.emplace_back(ToSeconds(time), size);
             }
             return sizes;
           })
      .def("clear", &PipelineMetrics::Clear)
      .def("save",
           [](const PipelineMetrics& self, const nb::bytes& folder, int rank) {
             const std::string file =
                 ValueOrRaise(Waiting([&, path = ToPath(folder)] { return self.Save(path, rank); }),
                              PyExc_OSError);
             return nb::bytes(file.data(), file.size());
           })
      .def("close", &PipelineMetrics::Close, nb::call_guard<WithoutGil>());

  const auto [loader, consumer] = internal::pipeline_metrics::kLoaderOps;
  module.attr("LOADER_OPS") = nb::make_tuple(loader, consumer);
  module.def("sample_interval",
             [] { return ToSeconds(Registry::Default().config().pipelines.sample_interval); });
  module.def("callback_failed", [](std::string_view subject, nb::handle why) {
    Registry::Default().state().Drop(internal::DropReason::kCallbackFailed, subject, ToText(why));
  });
}

}  // namespace stallmeter::python
