// Requests, device timers, phases and pipelines, which the package's modules make Pythonic.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "config/devices.h"
#include "metrics/registry_state.h"
#include "python/bindings.h"
#include "stallmeter/cuda.h"
#include "stallmeter/device.h"
#include "stallmeter/phases.h"
#include "stallmeter/pipeline.h"
#include "stallmeter/request.h"

namespace stallmeter::python {
namespace {

using std::chrono::nanoseconds;

// In the order of Outcome.
constexpr std::string_view kOutcomes[] = {"ok", "error", "cancelled", "rejected"};

Outcome OutcomeNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kOutcomes, name);
  if (found != std::end(kOutcomes)) return static_cast<Outcome>(found - kOutcomes);
  const std::string why =
      internal::Cat("outcome is ", internal::Quote(name), ", not ok, error, cancelled or rejected");
  throw nb::value_error(why.c_str());
}

// Of a scope that `error` ended, or None.
Outcome OutcomeOf(nb::handle error) {
  if (error.is_none()) return Outcome::kOk;
  return OutcomeNamed(ToText(CallPackage("stallmeter._requests", "outcome_of", error)));
}

nanoseconds FromSeconds(double seconds) {
  if (std::isnan(seconds)) throw nb::value_error("the time is NaN");
  constexpr double kLimit = 9e9;  // About what nanoseconds hold.
  return std::chrono::round<nanoseconds>(
      std::chrono::duration<double>(std::clamp(seconds, -kLimit, kLimit)));
}

// Ids come from clients, and the library may have cut one within a character.
nb::object Lenient(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

nb::dict ToDict(const RequestStats& stats) {
  nb::dict result;
  result["id"] = Lenient(stats.id);
  result["trace_id"] = Lenient(stats.trace_id);
  result["access_id"] = stats.access_id;
  result["started"] = stats.started;
  result["outcome"] =
      stats.outcome ? nb::cast(kOutcomes[static_cast<int>(*stats.outcome)]) : nb::none();
  result["arrival"] = ToSeconds(stats.arrival.time_since_epoch());
  result["queue_duration"] = ToSeconds(stats.queue_duration);
  result["duration"] = ToSeconds(stats.duration);
  result["device_runtime"] = ToSeconds(stats.device_runtime);
  result["first_output"] =
      stats.first_output ? nb::cast(ToSeconds(*stats.first_output)) : nb::none();
  result["input_bytes"] = stats.input_bytes;
  result["output_bytes"] = stats.output_bytes;
  result["output_items"] = stats.output_items;
  result["batch_size"] = stats.batch_size;
  return result;
}

void BindRequests(nb::module_& module) {
  nb::class_<Request>(module, "Request")
      .def(nb::init<>())
      .def("__bool__", [](const Request& self) { return static_cast<bool>(self); })
      .def("start", &Request::Start)
      .def("finish", [](const Request& self,
                        std::string_view outcome) { self.Finish(OutcomeNamed(outcome)); })
      .def("add_input_bytes", &Request::AddInputBytes)
      .def("add_output_bytes", &Request::AddOutputBytes)
      .def("add_output", &Request::AddOutput)
      .def("add_device_runtime",
           [](const Request& self, double seconds) { self.AddDeviceRuntime(FromSeconds(seconds)); })
      .def("stats", [](const Request& self) { return ToDict(self.stats()); });

  nb::class_<ModelMetrics>(module, "Model")
      .def("__init__",
           [](ModelMetrics* self, std::string_view name, std::string_view version) {
             new (self) ModelMetrics(Checked(ModelMetrics(name, version)));
           })
      .def(
          "receive",
          [](const ModelMetrics& self, nb::handle id, nb::handle trace_id,
             std::optional<double> arrival) {
            const std::string id_text = ToText(id);
            const std::string trace_text = ToText(trace_id);
            RequestOptions options = {id_text, trace_text};
            if (arrival) options.arrival.emplace(FromSeconds(*arrival));
            return self.Receive(options);
          },
          nb::arg("id"), nb::arg("trace_id"), nb::arg("arrival").none())
      .def("start_batch", &ModelMetrics::StartBatch);
}

// Python's current request follows tasks and not threads, so it is the library's only while a timer
// starts.
void BindDevices(nb::module_& module) {
  module.def("device_label", [](std::string_view device) {
    return ValueOrRaise(internal::DeviceLabel(device), PyExc_ValueError);
  });
  // Calling a timer stops it.
  nb::class_<DeviceTimer>(module, "HostTimer")
      .def(
          "__call__", [](DeviceTimer& self, nb::handle error) { self.Stop(OutcomeOf(error)); },
          nb::arg().none());
  nb::class_<cuda::ScopedTimer>(module, "StreamTimer")
      .def(
          "__call__",
          [](cuda::ScopedTimer& self, nb::handle error) {
            Waiting([&self, outcome = OutcomeOf(error)] { self.Stop(outcome); });
          },
          nb::arg().none());

  nb::class_<DeviceOpMetrics>(module, "DeviceOp")
      .def("__init__",
           [](DeviceOpMetrics* self, std::string_view op, std::string_view device) {
             new (self) DeviceOpMetrics(Checked(DeviceOpMetrics(op, device)));
           })
      .def("time_host",
           [](const DeviceOpMetrics& self, const Request& request) {
             const RequestScope scope(request);
             return self.TimeBlocking();
           })
      .def(
          "time_stream",
          [](const DeviceOpMetrics& self, const Request& request, std::uintptr_t stream) {
            const RequestScope scope(request);
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            return cuda::ScopedTimer(self, reinterpret_cast<CUstream_st*>(stream));
          },
          nb::call_guard<WithoutGil>());
}

void BindPhases(nb::module_& module) {
  nb::class_<PhaseRun>(module, "PhaseRun", "One run through the phases.")
      .def("lap", &PhaseRun::Lap, "Ends the current phase and begins the next.")
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [](PhaseRun& self, const nb::args& /*exception*/) { self = {}; });

  nb::class_<PhaseMetrics>(module, "Phases", "Times the consecutive phases of one operation.")
      .def(
          "__init__",
          [](PhaseMetrics* self, std::string_view op, const std::vector<std::string>& phases) {
            CallPackage("stallmeter._job", "prepare");
            new (self) PhaseMetrics(Checked(PhaseMetrics(op, phases)));
          },
          nb::arg("op"), nb::arg("phases"))
      .def("start", &PhaseMetrics::Start,
           "Begins the first phase. A run that ends early keeps the laps that it finished.");
}

void BindPipelines(nb::module_& module) {
  nb::class_<OpWork>(module, "OpWork").def("finish", &OpWork::Finish);

  nb::class_<PipelineOp>(module, "PipelineOp")
      .def_prop_ro("id", &PipelineOp::id)
      .def("set_queue_size", &PipelineOp::SetQueueSize)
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

  module.def("sample_interval",
             [] { return ToSeconds(Registry::Default().config().pipelines.sample_interval); });
  module.def("callback_failed", [](std::string_view subject, nb::handle why) {
    Registry::Default().state().Drop(internal::DropReason::kCallbackFailed, subject, ToText(why));
  });
}

}  // namespace

void BindInstruments(nb::module_& module) {
  BindRequests(module);
  BindDevices(module);
  BindPhases(module);
  BindPipelines(module);
}

}  // namespace stallmeter::python
