// Walks a batch. What to do with each type that is not built in is up to stallmeter/_sizes.py.
// References are counted by hand, since a destructor must not run without the GIL (see SafeAtExit).

#include "python/batch_size.h"

#include <algorithm>
#include <array>

namespace stallmeter::python {
namespace {

constexpr std::size_t kMaxDepth = 32;
// Shared parts can make a small batch exponential to walk.
constexpr int kMaxObjects = 1'000'000;

// Maps a type to None, or to a function that gives an object's bytes or its parts.
PyObject* Rules() {
  static PyObject* rules = nullptr;
  if (rules != nullptr) return rules;
  PyObject* const module = PyImport_ImportModule("stallmeter._sizes");
  if (module == nullptr) return nullptr;
  rules = PyObject_GetAttrString(module, "RULES");
  Py_DECREF(module);
  return rules;
}

class Walk {
 public:
  // False if the walk must stop, with the Python error set.
  bool Add(PyObject* object) {
    PyTypeObject* const type = Py_TYPE(object);
    if (type == &PyLong_Type || type == &PyFloat_Type || object == Py_None) return true;
    if (PyBytes_Check(object)) {
      bytes_ += PyBytes_GET_SIZE(object);
      return true;
    }
    if (PyUnicode_Check(object)) {
      bytes_ += PyUnicode_GET_LENGTH(object) * PyUnicode_KIND(object);
      return true;
    }
    PyObject** const path_end = path_.data() + depth_;
    if (depth_ == kMaxDepth || ++objects_ > kMaxObjects ||
        std::find(path_.data(), path_end, object) != path_end) {
      return true;
    }
    path_[depth_++] = Py_NewRef(object);
    const bool go_on = PyTuple_Check(object) || PyList_Check(object) ? AddItems(object)
                       : PyDict_Check(object)                        ? AddValues(object)
                                                                     : AddByRule(object);
    --depth_;
    Py_DECREF(object);
    return go_on;
  }

  std::uint64_t bytes() const { return bytes_; }

 private:
  bool AddItems(PyObject* sequence) {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence); ++i) {
      if (!Add(PySequence_Fast_GET_ITEM(sequence, i))) return false;
    }
    return true;
  }

  bool AddValues(PyObject* dict) {
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(dict, &position, nullptr, &value) != 0;) {
      if (!Add(value)) return false;
    }
    return true;
  }

  bool AddByRule(PyObject* object) {
    PyObject* const rules = Rules();
    if (rules == nullptr) return Forgive();
    PyObject* const rule = PyObject_GetItem(rules, reinterpret_cast<PyObject*>(Py_TYPE(object)));
    if (rule == nullptr) return Forgive();
    PyObject* const found = rule == Py_None ? Py_NewRef(rule) : PyObject_CallOneArg(rule, object);
    Py_DECREF(rule);
    if (found == nullptr) return Forgive();
    const bool go_on = PyLong_Check(found) ? AddCount(found) : Add(found);
    Py_DECREF(found);
    return go_on;
  }

  bool AddCount(PyObject* count) {
    const Py_ssize_t bytes = PyLong_AsSsize_t(count);
    if (bytes < 0) return Forgive();
    bytes_ += bytes;
    return true;
  }

  // A batch that cannot be measured must still reach the training loop.
  static bool Forgive() {
    if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_Exception) == 0) return false;
    PyErr_Clear();
    return true;
  }

  std::uint64_t bytes_ = 0;
  int objects_ = 0;
  std::size_t depth_ = 0;
  std::array<PyObject*, kMaxDepth> path_;  // The containers round the object, to see a cycle.
};

}  // namespace

std::optional<std::uint64_t> BytesIn(PyObject* batch) {
  Walk walk;
  return walk.Add(batch) ? std::optional(walk.bytes()) : std::nullopt;
}

}  // namespace stallmeter::python
