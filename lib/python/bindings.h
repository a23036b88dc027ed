#pragma once

// What the parts of the module `stallmeter._native` share. stallmeter/_native.pyi describes it.

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <utility>

#include "stallmeter/status.h"
#include "store/clock.h"

namespace stallmeter::python {

namespace nb = nanobind;

void BindMetrics(nb::module_& module);
void BindIterator(nb::module_& module);
void BindRequests(nb::module_& module);
void BindDevices(nb::module_& module);
void BindScope(nb::module_& module);
void BindPhases(nb::module_& module);
void BindPipelines(nb::module_& module);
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

template <typename... Handles>
nb::object Call(nb::handle function, const Handles&... arguments) {
  PyObject* const result = SafeAtExit(
      [&] { return PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// Calls a function of one of the package's own modules.
template <typename... Handles>
nb::object CallPackage(const char* module, const char* function, const Handles&... arguments) {
  return Call(nb::module_::import_(module).attr(function), arguments...);
}

// Comes before each use of the library that may be the first. stallmeter/_job.py says why.
inline void PrepareJob() { CallPackage("stallmeter._job", "prepare"); }

// For a PyMethodDef whose flags give the true signature.
template <typename Function>
PyCFunction AsMethod(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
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
  const auto text = nb::steal(SafeAtExit([&] { return PyObject_Str(value.ptr()); }));
  if (!text.is_valid()) throw nb::python_error();
  const auto bytes =
      nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

// From os.fsencode().
inline std::string ToPath(const nb::bytes& path) { return {path.c_str(), path.size()}; }

using internal::ToSeconds;

inline std::chrono::nanoseconds FromSeconds(double seconds) {
  if (std::isnan(seconds)) throw nb::value_error("the time is NaN");
  constexpr double kLimit = 9e9;  // About what nanoseconds hold.
  return std::chrono::round<std::chrono::nanoseconds>(
      std::chrono::duration<double>(std::clamp(seconds, -kLimit, kLimit)));
}

}  // namespace stallmeter::python
