#include "python/bindings.h"

NB_MODULE(_native, module) {
  namespace python = stallmeter::python;
  // Daemon threads and frameworks hold objects past the interpreter's end.
  nanobind::set_leak_warnings(false);
  python::BindMetrics(module);
  python::BindIterator(module);
  python::BindInstruments(module);
  python::BindDiagnosis(module);
  python::BindServing(module);
}
