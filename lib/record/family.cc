#include "record/family.h"

#include <algorithm>

#include "base/names.h"
#include "base/text.h"
#include "record/registry_state.h"
#include "store/labels.h"

namespace stallmeter::internal {
namespace {

// Label values with their bad bytes replaced, so that two which come out equal are one series.
class ValidValues {
 public:
  explicit ValidValues(LabelValues values) {
    texts_.reserve(values.size());
    for (const auto value : values) views_.emplace_back(texts_.emplace_back(ToUtf8(value)));
  }
  LabelValues values() const { return views_; }

 private:
  std::vector<std::string> texts_;
  std::vector<std::string_view> views_;
};

std::string EncodeWithRank(std::vector<Label> labels, const std::string& rank) {
  if (!rank.empty()) labels.push_back({"rank", rank});
  return EncodeLabels(std::move(labels));
}

}  // namespace

Family::Family(RegistryState& registry, Definition definition, std::vector<std::string> label_names)
    : label_count_(label_names.size()),
      registry_(registry),
      definition_(std::move(definition)),
      label_names_(std::move(label_names)),
      axis_(definition_.kind == Kind::kHistogram ? &Axis::Of(definition_.bounds) : nullptr) {}

Status Family::CheckLabelNames(const Definition& definition,
                               const std::vector<std::string>& names) {
  const auto failure = [&](const auto&... why) {
    return Status::Error(Cat(definition.name, ": ", why...));
  };
  if (names.size() > kMaxLabels) return failure("over ", kMaxLabels, " labels");
  for (const std::string& name : names) {
    if (const Status valid = CheckLabelName(name); !valid.ok()) return failure(valid.message());
    if (std::count(names.begin(), names.end(), name) > 1) {
      return failure("the label ", Quote(name), " is repeated");
    }
    if (name == "overflow" || name == OwnLabel(TypeOf(definition.kind)) ||
        (name == "process" && definition.merge == GaugeMerge::kPerProcess)) {
      return failure("the label ", Quote(name), " is reserved");
    }
  }
  return {};
}

Series* Family::Find(LabelValues values) const {
  return values.size() == label_count_ ? index_.Find(ValidValues(values).values()) : nullptr;
}

Series& Family::WithNew(LabelValues values) noexcept try {
  if (values.size() != label_count_) {
    return Refuse(Cat("it takes ", label_count_, " label values, not ", values.size()));
  }
  if (std::any_of(values.begin(), values.end(), [](auto v) { return v.size() > kMaxTextBytes; })) {
    return Refuse(Cat("a label value is over ", kMaxTextBytes, " bytes"));
  }
  Series& series = std::all_of(values.begin(), values.end(), IsUtf8)
                       ? Add(values)
                       : Add(ValidValues(values).values());
  if (&series == overflow_) {
    Drop(DropReason::kSeriesLimit,
         "it has reached limits.series_per_metric; new labels count under overflow=\"true\"");
  }
  return series;
} catch (const std::bad_alloc&) {
  return registry_.out_of_memory();
}

Series& Family::Add(LabelValues values) {
  // Label values that never repeat must not make every call take the lock.
  const auto limit =
      static_cast<std::size_t>(static_cast<double>(registry_.series_limit()) * definition_.room);
  const bool full = index_.size() >= limit && overflow_ != nullptr;
  if (Series* const series = index_.Find(values)) return *series;
  if (full) return *overflow_;

  const SetupLock lock;
  if (Series* const series = index_.Find(values)) return *series;
  // The slot's count includes the series of its earlier owners, or restarts would grow it forever.
  const Writer* const writer = registry_.slot().writer();
  const bool admitted = index_.size() < limit &&
                        (writer == nullptr || writer->Admits(Bind(), EncodeLabels(values), limit));
  if (!admitted && overflow_ != nullptr) return *overflow_;

  Series& series =
      *series_.emplace_back(std::make_unique<Series>(*this, admitted ? &values : nullptr));
  series.Bind();
  if (admitted) {
    index_.Insert(values, series);
  } else {
    overflow_ = &series;
  }
  return series;
}

Series& Family::Refuse(const std::string& why) const {
  Drop(DropReason::kInvalidLabels, why);
  return Series::Refused(Status::Error(Cat(definition_.name, ": ", why)));
}

void Family::Drop(DropReason reason, std::string_view why) const noexcept {
  registry_.Drop(reason, definition_.name, why);
}

std::uint32_t Family::Bind() {
  SlotOwner& slot = registry_.slot();
  if (epoch_ != slot.epoch()) {
    number_ = slot.writer()->AddFamily(definition_.Encode(slot.rank()));
    epoch_ = slot.epoch();
  }
  return number_;
}

std::string Family::EncodeLabels(LabelValues values) const {
  std::vector<Label> labels;
  for (const auto value : values) labels.push_back({label_names_[labels.size()], value});
  return EncodeWithRank(std::move(labels), registry_.slot().rank());
}

std::string Family::EncodeOverflowLabels() const {
  return EncodeWithRank({{"overflow", "true"}}, registry_.slot().rank());
}

void Family::OnRebind(Rebind why) {
  for (const auto& series : series_) series->OnRebind(why);
}

}  // namespace stallmeter::internal
