// The handles behind stallmeter/_requests.py.

#include "python/requests.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "base/text.h"
#include "subjects/request/outcome.h"

namespace stallmeter::python {
namespace {

using internal::kOutcomeNames;

PyObject* current_request = nullptr;  // A ContextVar, which holds a stallmeter.Request or None.

Outcome OutcomeNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kOutcomeNames, name);
  if (found != kOutcomeNames.end()) return static_cast<Outcome>(found - kOutcomeNames.begin());
  const std::string why = internal::Cat("outcome is ", internal::Quote(name),
                                        ", not ok, error, cancelled, rejected, timeout or lost");
  throw nb::value_error(why.c_str());
}

std::string IdText(nb::handle id) { return id.is_none() ? "" : ToText(id); }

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
      stats.outcome ? nb::cast(kOutcomeNames[internal::IndexOf(*stats.outcome)]) : nb::none();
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

}  // namespace

Request CurrentRequest() {
  PyObject* found = nullptr;
  if (PyContextVar_Get(current_request, nullptr, &found) != 0) throw nb::python_error();
  const nb::object request = nb::steal(found);
  return request.is_none() ? Request() : nb::cast<Request>(request.attr("_handle"));
}

Outcome OutcomeOf(nb::handle error) {
  if (error.is_none()) return Outcome::kOk;
  return OutcomeNamed(ToText(CallPackage("stallmeter._requests", "outcome_of", error)));
}

void BindRequests(nb::module_& module) {
  current_request = PyContextVar_New("stallmeter.request", Py_None);
  if (current_request == nullptr) throw nb::python_error();
  module.attr("CURRENT_REQUEST") = nb::handle(current_request);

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
            const std::string id_text = IdText(id);
            const std::string trace_text = IdText(trace_id);
            RequestOptions options = {id_text, trace_text};
            if (arrival) options.arrival.emplace(FromSeconds(*arrival));
            return self.Receive(options);
          },
          nb::arg("id").none(), nb::arg("trace_id").none(), nb::arg("arrival").none())
      .def("start_batch", &ModelMetrics::StartBatch);
}

}  // namespace stallmeter::python
