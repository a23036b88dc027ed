// Scope, the context manager of every instrument. A training step leaves the caches cold, so that
// each Python frame and each of nanobind's dispatches shows. This is therefore a plain C type.

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <thread>

#include "python/devices.h"
#include "python/requests.h"

namespace stallmeter::python {
namespace {

nb::handle device_op_type;

// Tells apart the `with` blocks that share a scope: those of threads, tasks and generators.
struct Caller {
  // Neither is sure to match: a generator may end on another thread, an ExitStack in another frame.
  int Likeness(const Caller& other) const {
    return (thread == other.thread ? 2 : 0) + (frame == other.frame ? 1 : 0);
  }

  std::thread::id thread = std::this_thread::get_id();
  const void* frame = PyEval_GetFrame();
};

struct Block {
  Caller caller = {};
  DeviceTimer timer = {};
  nb::object end = {};
};

struct Scope {
  nb::object Enter() {
    if (begin.type().is(device_op_type)) {
      open.push_back({.timer = nb::inst_ptr<DeviceOp>(begin)->TimeHost()});
      return nb::none();
    }
    const nb::object begun = Call(begin);
    open.push_back({.end = begun[1]});
    return begun[0];
  }

  nb::object Exit(nb::handle error) {
    Block block = TakeInnermostBlock(Caller());
    if (block.end.is_valid()) {
      Call(block.end, error);
    } else {
      block.timer.Stop(OutcomeOf(error));
    }
    return nb::none();
  }

  Block TakeInnermostBlock(const Caller& caller) {
    if (open.empty()) throw std::logic_error("the scope was not entered");
    const auto likeness = [&](const Block& block) { return block.caller.Likeness(caller); };
    const auto found = std::ranges::max_element(open.rbegin(), open.rend(), {}, likeness);
    Block block = std::move(*found);
    open.erase(std::prev(found.base()));
    return block;
  }

  // A DeviceOp, which the host's clock times with no call to Python, or a stallmeter._scopes.Begin.
  const nb::object begin;
  absl::InlinedVector<Block, 1> open = {};
};

struct ScopeObject {
  PyObject header;
  Scope scope;
};

Scope& ScopeOf(PyObject* self) { return reinterpret_cast<ScopeObject*>(self)->scope; }

// Gives what `function` returns or throws to the interpreter.
template <typename Function>
PyObject* Return(Function function) {
  try {
    return function().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

PyObject* New(PyObject* type, PyObject* const* arguments, std::size_t count, PyObject* keywords) {
  if (PyVectorcall_NARGS(count) != 1 || keywords != nullptr) {
    return PyErr_Format(PyExc_TypeError, "Scope takes one argument");
  }
  auto* const self = PyObject_GC_New(PyObject, reinterpret_cast<PyTypeObject*>(type));
  if (self == nullptr) return nullptr;
  new (&ScopeOf(self)) Scope{nb::borrow(arguments[0])};
  PyObject_GC_Track(self);
  return self;
}

void Delete(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  ScopeOf(self).~Scope();
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(ScopeOf(self).begin.ptr());
  for (const Block& block : ScopeOf(self).open) Py_VISIT(block.end.ptr());
  return 0;
}

PyObject* Enter(PyObject* self, PyObject* /*none*/) {
  return Return([&] { return ScopeOf(self).Enter(); });
}

PyObject* Exit(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  if (count != 3) return PyErr_Format(PyExc_TypeError, "__exit__ takes three arguments");
  return Return([&] { return ScopeOf(self).Exit(arguments[1]); });
}

PyObject* Decorate(PyObject* self, PyObject* arguments, PyObject* /*keywords*/) {
  PyObject* function = nullptr;
  if (PyArg_UnpackTuple(arguments, "Scope", 1, 1, &function) == 0) return nullptr;
  return Return([&] {
    return CallPackage("stallmeter._decorators", "decorate", nb::handle(function),
                       ScopeOf(self).begin);
  });
}

PyObject* Reduce(PyObject* self, PyObject* /*none*/) {
  return Py_BuildValue("O(O)", Py_TYPE(self), ScopeOf(self).begin.ptr());
}

PyMethodDef methods[] = {{"__enter__", Enter, METH_NOARGS, nullptr},
                         {"__exit__", AsMethod(Exit), METH_FASTCALL, nullptr},
                         {"__reduce__", Reduce, METH_NOARGS, nullptr},
                         {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, nullptr},
                         {}};

char doc[] =
    "Measures a `with` block, or each call of the function that it decorates.\n\n"
    "A coroutine or a generator is measured from its first step to its last.";

}  // namespace

void BindScope(nb::module_& module) {
  device_op_type = nb::type<DeviceOp>();
  PyType_Slot slots[] = {{Py_tp_doc, doc},
                         {Py_tp_methods, methods},
                         {Py_tp_new, reinterpret_cast<void*>(PyVectorcall_Call)},  // So New, too.
                         {Py_tp_call, reinterpret_cast<void*>(Decorate)},
                         {Py_tp_traverse, reinterpret_cast<void*>(Traverse)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(Delete)},
                         {}};
  PyType_Spec spec = {"stallmeter._native.Scope", sizeof(ScopeObject), 0, Py_TPFLAGS_HAVE_GC,
                      slots};
  const nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type.is_valid()) throw nb::python_error();
  reinterpret_cast<PyTypeObject*>(type.ptr())->tp_vectorcall = New;
  module.attr("Scope") = type;
}

}  // namespace stallmeter::python
