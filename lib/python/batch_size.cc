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

// Both from stallmeter/_sizes.py.
PyObject* known_rules = nullptr;
PyObject* learn_rules = nullptr;

// A new reference to the tuple of rules for the object's type, or null with the Python error set.
PyObject* RulesFor(PyObject* object) {
  auto* const type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  PyObject* const known = PyDict_GetItem(known_rules, type);
  return known != nullptr ? Py_NewRef(known) : PyObject_CallOneArg(learn_rules, type);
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
    PyObject* const rules = RulesFor(object);
    if (rules == nullptr) return Forgive();
    PyObject* found = nullptr;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(rules); ++i) {
      found = PyObject_CallOneArg(PyTuple_GET_ITEM(rules, i), object);
      if (found != nullptr || !Forgive()) break;
    }
    Py_DECREF(rules);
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

void ImportSizeRules() {
  const auto sizes = nb::module_::import_("stallmeter._sizes");
  known_rules = nb::getattr(sizes, "RULES").release().ptr();
  learn_rules = nb::getattr(sizes, "learn").release().ptr();
}

std::optional<std::uint64_t> BytesIn(PyObject* batch) {
  Walk walk;
  return walk.Add(batch) ? std::optional(walk.bytes()) : std::nullopt;
}

}  // namespace stallmeter::python
