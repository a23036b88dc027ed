#pragma once

// What the parts of the module `stallmeter._native` share. stallmeter/_native.pyi describes it.

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <chrono>
#include <string>
#include <utility>

#include "stallmeter/status.h"

namespace stallmeter::python {

namespace nb = nanobind;

void BindMetrics(nb::module_& module);
void BindIterator(nb::module_& module);
void BindInstruments(nb::module_& module);
void BindDiagnosis(nb::module_& module);
void BindServing(nb::module_& module);

// Runs code that may take the GIL back. Once the interpreter is exiting, that ends a daemon thread
// by unwinding its stack, which would abort the process at nanobind's frames. The thread waits for
// the end here instead, as it does by itself from Python 3.14 on.
template <typename Function>
auto SafeAtExit(Function function) {
  try {
    return function();
  } catch (abi::__forced_unwind&) {
    while (true) pause();
  }
}

// A call guard for whatever may wait.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    SafeAtExit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* const state_ = PyEval_SaveThread();
};

template <typename Function>
auto Waiting(Function function) {
  const WithoutGil unlocked;
  return function();
}

// Calls a function of one of the package's own modules.
template <typename... Arguments>
nb::object CallPackage(const char* module, const char* function, const Arguments&... arguments) {
  const nb::object callable = nb::module_::import_(module).attr(function);
  const nb::tuple tuple = nb::make_tuple(arguments...);
  PyObject* const result =
      SafeAtExit([&] { return PyObject_CallObject(callable.ptr(), tuple.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

[[noreturn]] inline void Raise(PyObject* exception, const Status& cause) {
  PyErr_Format(exception, "%s", cause.message().c_str());
  throw nb::python_error();
}

inline void RaiseIfRefused(const Status& status) {
  if (!status.ok()) Raise(PyExc_ValueError, status);
}

template <typename Handle>
Handle Checked(Handle handle) {
  RaiseIfRefused(handle.status());
  return handle;
}

template <typename T>
T ValueOrRaise(Result<T> result, PyObject* exception) {
  if (!result.ok()) Raise(exception, result.status());
  return *std::move(result);
}

// str(value) in UTF-8. A lone surrogate, as in a file name that is not UTF-8, is escaped.
inline std::string ToText(nb::handle value) {
  const nb::str text(value);
  const auto bytes =
      nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

// From os.fsencode().
inline std::string ToPath(const nb::bytes& path) { return {path.c_str(), path.size()}; }

inline double ToSeconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace stallmeter::python
