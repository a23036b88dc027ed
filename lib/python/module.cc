#include "python/bindings.h"

NB_MODULE(_native, module) {
  namespace python = stallmeter::python;
  // Daemon threads and frameworks hold objects past the interpreter's end.
  nanobind::set_leak_warnings(false);
  python::BindMetrics(module);
  python::BindIterator(module);
  python::BindRequests(module);
  python::BindDevices(module);
  python::BindScope(module);
  python::BindPhases(module);
  python::BindPipelines(module);
  python::BindDiagnosis(module);
  python::BindServing(module);
}
