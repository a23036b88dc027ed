// The iterator behind watch().

#include "stallmeter/iterator.h"

#include <nanobind/stl/string.h>

#include <array>
#include <memory>
#include <thread>

#include "python/batch_size.h"
#include "python/bindings.h"

namespace stallmeter::python {
namespace {

// The metrics of one name, which its passes use in turn.
class IteratorSeries {
 public:
  explicit IteratorSeries(std::string name) : name_(std::move(name)), shared_(New()) {}

  // A pass that overlaps another gets metrics of its own, to keep their epochs apart.
  std::shared_ptr<const IteratorMetrics> Borrow() const {
    return shared_.use_count() == 1 ? shared_ : New();
  }

 private:
  std::shared_ptr<const IteratorMetrics> New() const {
    return std::make_shared<IteratorMetrics>(Checked(IteratorMetrics(name_)));
  }

  const std::string name_;
  const std::shared_ptr<const IteratorMetrics> shared_;
};

class WatchedIterator {
 public:
  WatchedIterator(const nb::callable& open, const IteratorSeries& series, nb::object size,
                  nb::object on_epoch, nb::object is_read_ahead, nb::object ends_with_loop)
      : metrics_(series.Borrow()),
        size_(std::move(size)),
        on_epoch_(std::move(on_epoch)),
        is_read_ahead_(std::move(is_read_ahead)),
        ends_with_loop_(std::move(ends_with_loop)) {
    IteratorCall call = metrics_->RecordStart();
    source_ = nb::steal(SafeAtExit([&] { return PyObject_CallNoArgs(open.ptr()); }));
    if (source_.is_valid() && PyIter_Check(source_.ptr()) != 0) {
      call.RecordSetUp();
      return;
    }
    call.RecordError();
    metrics_->EndEpoch();
    if (!source_.is_valid()) throw nb::python_error();
    throw nb::type_error("iter() returned a non-iterator");
  }

  static PyObject* Next(PyObject* self) {
    WatchedIterator& iterator = *nb::inst_ptr<WatchedIterator>(self);
    if (!iterator.source_.is_valid()) return PyErr_Format(PyExc_TypeError, "it has no source");
    return SafeAtExit([&] { return iterator.Fetch(self); });
  }

  void EndEpoch() {
    metrics_->EndEpoch();
    scope_ = {};
    Release(companion_);
  }

  const nb::object& source() const { return source_; }

  static int Traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    for (const nb::object* member : nb::inst_ptr<WatchedIterator>(self)->members()) {
      Py_VISIT(member->ptr());
    }
    return 0;
  }

  static int Clear(PyObject* self) {
    if (!nb::inst_ready(self)) return 0;
    for (nb::object* member : nb::inst_ptr<WatchedIterator>(self)->members()) Release(*member);
    return 0;
  }

  // A DataLoader's iterator waits for its workers as it goes.
  ~WatchedIterator() {
    metrics_->EndEpoch();
    for (nb::object* member : members()) Release(*member);
  }

 private:
  std::array<nb::object*, 6> members() {
    return {&companion_, &source_, &size_, &on_epoch_, &is_read_ahead_, &ends_with_loop_};
  }

  static void Release(nb::object& member) {
    SafeAtExit([object = member.release().ptr()] { Py_XDECREF(object); });
  }

  // The slot is called directly, so that a generator's return value passes through.
  PyObject* Fetch(PyObject* self) {
    const iternextfunc next = Py_TYPE(source_.ptr())->tp_iternext;
    if (thread_ != std::this_thread::get_id() && !read_ahead_ && !OnNewThread(self)) return nullptr;
    if (read_ahead_) return next(source_.ptr());
    if (exhausted_) {
      // Asking again after the end begins no epoch, unless the source does have more.
      PyObject* const batch = next(source_.ptr());
      if (batch == nullptr) return nullptr;
      exhausted_ = false;
      return Deliver(metrics_->RecordStart(), batch);
    }
    IteratorCall call = metrics_->RecordStart();
    if (PyObject* const batch = next(source_.ptr())) return Deliver(std::move(call), batch);
    if (PyErr_Occurred() == nullptr || PyErr_ExceptionMatches(PyExc_StopIteration) != 0) {
      call.RecordEnd();
      exhausted_ = true;
      EndEpoch();
    }
    return nullptr;
  }

  // Keras takes a first look at a generator, then leaves it to the threads of a prefetch.
  bool OnNewThread(PyObject* self) {
    const bool first = std::exchange(thread_, std::this_thread::get_id()) == std::thread::id();
    const std::optional<bool> read_ahead = Ask(is_read_ahead_);
    read_ahead_ = read_ahead == true;
    if (read_ahead_) EndEpoch();
    if (read_ahead != false || !first) return read_ahead.has_value();
    const std::optional<bool> scoped =
        Ask(ends_with_loop_, Py_REFCNT(self) == 1 ? Py_True : Py_False);
    if (scoped == true) scope_ = metrics_->ScopeEpoch();
    return scoped.has_value();
  }

  // Nothing if it raised.
  static std::optional<bool> Ask(const nb::object& question, PyObject* argument = nullptr) {
    PyObject* const answer = PyObject_CallFunctionObjArgs(question.ptr(), argument, nullptr);
    Py_XDECREF(answer);
    return answer == nullptr ? std::nullopt : std::optional(answer == Py_True);
  }

  PyObject* Deliver(IteratorCall call, PyObject* batch) {
    if (const auto bytes = size_.is_none() ? BytesIn(batch) : BytesByCallback(batch)) {
      call.RecordStop(*bytes);
      if (companion_.is_valid() || on_epoch_.is_none()) return batch;
      companion_ = nb::steal(PyObject_CallOneArg(on_epoch_.ptr(), source_.ptr()));
      if (companion_.is_valid()) return batch;
    }
    Py_DECREF(batch);
    return nullptr;
  }

  std::optional<std::uint64_t> BytesByCallback(PyObject* batch) const {
    PyObject* const result = PyObject_CallOneArg(size_.ptr(), batch);
    if (result == nullptr) return std::nullopt;
    const Py_ssize_t bytes = PyIndex_Check(result) ? PyNumber_AsSsize_t(result, nullptr) : -1;
    if (bytes < 0 && PyErr_Occurred() == nullptr) {
      PyErr_Format(PyExc_ValueError, "size= must return a whole number of bytes, not %R", result);
    }
    Py_DECREF(result);
    return bytes < 0 ? std::nullopt : std::optional<std::uint64_t>(bytes);
  }

  const std::shared_ptr<const IteratorMetrics> metrics_;
  nb::object source_;
  nb::object size_;
  nb::object on_epoch_;
  nb::object companion_;  // What on_epoch_ returned, kept until the epoch ends.
  nb::object is_read_ahead_;
  nb::object ends_with_loop_;
  EpochScope scope_;
  std::thread::id thread_;  // Of the latest fetch.
  bool read_ahead_ = false;
  bool exhausted_ = false;
};

}  // namespace

void BindIterator(nb::module_& module) {
  ImportSizeRules();
  const PyType_Slot slots[] = {{Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
                               {Py_tp_iternext, reinterpret_cast<void*>(WatchedIterator::Next)},
                               {Py_tp_traverse, reinterpret_cast<void*>(WatchedIterator::Traverse)},
                               {Py_tp_clear, reinterpret_cast<void*>(WatchedIterator::Clear)},
                               {}};
  nb::class_<WatchedIterator>(module, "WatchedIterator", nb::type_slots(slots),
                              nb::is_weak_referenceable())
      .def(nb::init<const nb::callable&, const IteratorSeries&, nb::object, nb::object, nb::object,
                    nb::object>(),
           nb::arg("open"), nb::arg("series"), nb::arg("size").none(), nb::arg("on_epoch").none(),
           nb::arg("is_read_ahead"), nb::arg("ends_with_loop"))
      .def("end_epoch", &WatchedIterator::EndEpoch)
      .def_prop_ro("__wrapped__", &WatchedIterator::source);

  nb::class_<IteratorSeries>(module, "IteratorSeries").def(nb::init<const std::string&>());
}

}  // namespace stallmeter::python
