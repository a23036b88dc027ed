// Counter, Gauge and Histogram. Each object is a family and, once it has label values, a series.

#include "stallmeter/metrics.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <vector>

#include "base/text.h"
#include "python/bindings.h"

namespace stallmeter::python {
namespace {

using internal::Cat;
using Names = std::vector<std::string>;

template <typename Family>
struct Declaration {
  Family family;
  std::string name;
  std::string help;
  Names label_names;
  nb::object option;  // The constructor's last argument, for pickle.
};

template <typename Family>
struct Metric {
  using Series = decltype(Family().With());

  std::optional<Series> series;
  std::shared_ptr<const Declaration<Family>> declaration;
  Names values;
};

using CounterMetric = Metric<CounterFamily>;
using GaugeMetric = Metric<GaugeFamily>;
using HistogramMetric = Metric<HistogramFamily>;

// `extra` is empty, or what the family takes after its label names.
template <typename Family, typename... Extra>
void Declare(Metric<Family>* self, const std::string& name, const std::string& help,
             const Names& labels, nb::object option, const Extra&... extra) {
  PrepareJob();
  const Family family = Checked(Family(name, help, labels, extra...));
  new (self) Metric<Family>{labels.empty() ? std::optional(family.With()) : std::nullopt,
                            std::make_shared<Declaration<Family>>(
                                Declaration<Family>{family, name, help, labels, std::move(option)}),
                            {}};
}

template <typename Family>
std::string LabelsNeeded(const Declaration<Family>& declaration) {
  std::string names;
  for (const std::string& name : declaration.label_names) {
    names += Cat(names.empty() ? "" : ", ", name);
  }
  return Cat(declaration.name, " takes .labels(", names, ")");
}

template <typename Family>
Names LabelValuesOf(const Declaration<Family>& declaration, const nb::args& by_position,
                    const nb::kwargs& by_name) {
  const Names& names = declaration.label_names;
  Names values;
  for (const nb::handle value : by_position) values.push_back(ToText(value));
  for (std::size_t i = values.size(); i < names.size() && by_name.contains(names[i].c_str()); ++i) {
    values.push_back(ToText(by_name[names[i].c_str()]));
  }
  if (values.size() == names.size() && by_position.size() + by_name.size() == names.size()) {
    return values;
  }
  throw nb::value_error(LabelsNeeded(declaration).c_str());
}

std::vector<std::string_view> Views(const Names& values) { return {values.begin(), values.end()}; }

// The recording methods are plain C methods, which the interpreter calls in half the time that
// nanobind's take. Only a call by keyword, or a wrong one, has its arguments parsed.
struct Parameter {
  const char* name;
  bool optional;
};
constexpr Parameter kAmount = {"amount", true};
constexpr Parameter kValue = {"value", false};

// Null stands for an amount that was left out.
bool ParseArgument(const Parameter& parameter, PyObject* const* arguments, Py_ssize_t count,
                   PyObject* keywords, PyObject*& value) {
  const Py_ssize_t named = keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords);
  if (count + named == 0 && parameter.optional) return true;
  if (count + named == 1 &&
      (named == 0 ||
       PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), parameter.name) == 0)) {
    value = arguments[0];
    return true;
  }
  PyErr_Format(PyExc_TypeError, "expected one argument, '%s'", parameter.name);
  return false;
}

template <typename Family>
[[gnu::cold]] PyObject* RaiseNoSeries(PyObject* self) {
  if (!nb::inst_ready(self)) return PyErr_Format(PyExc_TypeError, "__init__ was not called");
  const std::string why = LabelsNeeded(*nb::inst_ptr<Metric<Family>>(self)->declaration);
  return PyErr_Format(PyExc_ValueError, "%s", why.c_str());
}

// Calls kRecord(series, number), with an integer where that is exact.
template <typename Family, const Parameter& kParameter, auto kRecord>
PyObject* Record(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  const auto& series = nb::inst_ptr<Metric<Family>>(self)->series;
  if (!series) return RaiseNoSeries<Family>(self);
  PyObject* value = nullptr;
  if (!ParseArgument(kParameter, arguments, count, keywords, value)) return nullptr;
  if (value == nullptr) {
    kRecord(*series, 1);
  } else if (PyFloat_CheckExact(value)) {
    kRecord(*series, PyFloat_AS_DOUBLE(value));
  } else {
    int overflow = 1;
    const auto whole = PyLong_Check(value) ? PyLong_AsLongLongAndOverflow(value, &overflow) : 0;
    if (overflow == 0) {
      kRecord(*series, whole);
    } else {
      const double real = PyFloat_AsDouble(value);
      if (real == -1 && PyErr_Occurred() != nullptr) return nullptr;
      kRecord(*series, real);
    }
  }
  Py_RETURN_NONE;
}

template <typename Family, const Parameter& kParameter, auto kRecord>
PyMethodDef Method(const char* name, const char* doc) {
  return {name, AsMethod(&Record<Family, kParameter, kRecord>), METH_FASTCALL | METH_KEYWORDS, doc};
}

constexpr auto kIncrement = [](const Counter& counter, auto amount) { counter.Increment(amount); };
constexpr auto kSet = [](const Gauge& gauge, double value) { gauge.Set(value); };
constexpr auto kAdd = [](const Gauge& gauge, double amount) { gauge.Add(amount); };
constexpr auto kSubtract = [](const Gauge& gauge, double amount) { gauge.Add(-amount); };
constexpr auto kObserve = [](const Histogram& histogram, double x) { histogram.Observe(x); };

PyMethodDef counter_methods[] = {
    Method<CounterFamily, kAmount, kIncrement>(
        "inc",
        "inc($self, /, amount=1)\n--\n\n"
        "Adds to the total. A negative or non-finite amount is dropped and counted."),
    {}};
PyMethodDef gauge_methods[] = {
    Method<GaugeFamily, kValue, kSet>("set", "set($self, /, value)\n--\n\nSets the value."),
    Method<GaugeFamily, kAmount, kAdd>("inc", "inc($self, /, amount=1)\n--\n\nRaises the value."),
    Method<GaugeFamily, kAmount, kSubtract>("dec",
                                            "dec($self, /, amount=1)\n--\n\nLowers the value."),
    {}};
PyMethodDef histogram_methods[] = {Method<HistogramFamily, kValue, kObserve>(
                                       "observe",
                                       "observe($self, /, value)\n--\n\n"
                                       "Records a value. A non-finite one is dropped and counted."),
                                   {}};

template <typename Family>
nb::class_<Metric<Family>> BindFamily(nb::module_& module, const char* name, PyMethodDef* methods,
                                      const char* doc) {
  using Self = Metric<Family>;
  const PyType_Slot slots[] = {{Py_tp_methods, methods}, {}};
  return nb::class_<Self>(module, name, nb::type_slots(slots), doc)
      .def(
          "labels",
          [](const Self& self, const nb::args& by_position, const nb::kwargs& by_name) {
            Names values = LabelValuesOf(*self.declaration, by_position, by_name);
            const auto series = self.declaration->family.With(Views(values));
            return Self{series, self.declaration, std::move(values)};
          },
          "The series with these label values, given by position or by name.")
      .def("__reduce__", [](const Self& self) {
        const auto& [family, metric, help, label_names, option] = *self.declaration;
        nb::list arguments(nb::make_tuple(metric, help, label_names));
        if (!option.is_none()) arguments.append(option);
        return nb::make_tuple(nb::module_::import_("stallmeter._metrics").attr("redeclare"),
                              nb::make_tuple(nb::type<Self>(), arguments, self.values));
      });
}

GaugeMerge MergeNamed(std::string_view name) {
  if (name == "process") return GaugeMerge::kPerProcess;
  if (name == "sum") return GaugeMerge::kSum;
  if (name == "max") return GaugeMerge::kMax;
  if (name == "min") return GaugeMerge::kMin;
  throw nb::value_error(
      Cat("merge is ", internal::Quote(name), ", not process, sum, max or min").c_str());
}

}  // namespace

void BindMetrics(nb::module_& module) {
  BindFamily<CounterFamily>(module, "Counter", counter_methods,
                            "A total that only rises. Its name ends in _total.")
      .def(
          "__init__",
          [](CounterMetric* self, const std::string& name, const std::string& help,
             const Names& labels) { Declare(self, name, help, labels, nb::none()); },
          nb::arg("name"), nb::arg("help"), nb::arg("labels") = nb::tuple());

  BindFamily<GaugeFamily>(module, "Gauge", gauge_methods,
                          "A value that goes up and down, exported while its process lives.\n\n"
                          "Processes stay apart by a `process` label, unless `merge` is \"sum\", "
                          "\"max\" or \"min\".")
      .def(
          "__init__",
          [](GaugeMetric* self, const std::string& name, const std::string& help,
             const Names& labels, std::string_view merge) {
            Declare(self, name, help, labels, nb::cast(merge), MergeNamed(merge));
          },
          nb::arg("name"), nb::arg("help"), nb::arg("labels") = nb::tuple(),
          nb::arg("merge") = "process")
      .def(
          "remove",
          [](const GaugeMetric& self, const nb::args& by_position, const nb::kwargs& by_name) {
            const Names values = LabelValuesOf(*self.declaration, by_position, by_name);
            self.declaration->family.Remove(Views(values));
          },
          "Takes a series out of scrapes, until labels() brings it back at 0.");

  BindFamily<HistogramFamily>(module, "Histogram", histogram_methods,
                              "A distribution.\n\n`buckets` are rising upper bounds; by default 1, "
                              "2.5 and 5 in each decade from 0.000001 to 1000.")
      .def(
          "__init__",
          [](HistogramMetric* self, const std::string& name, const std::string& help,
             const Names& labels, const std::optional<std::vector<double>>& buckets) {
            if (!buckets) return Declare(self, name, help, labels, nb::none());
            Declare(self, name, help, labels, nb::cast(*buckets), *buckets);
          },
          nb::arg("name"), nb::arg("help"), nb::arg("labels") = nb::tuple(),
          nb::arg("buckets") = nb::none())
      .def(
          "time",
          [](nb::pointer_and_handle<HistogramMetric> self) {
            if (!self.p->series) throw nb::value_error(LabelsNeeded(*self.p->declaration).c_str());
            return CallPackage("stallmeter._metrics", "timed", self.h);
          },
          "A context manager or decorator that observes its duration in seconds.");
}

}  // namespace stallmeter::python
