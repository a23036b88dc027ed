#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "record/drop_reason.h"
#include "record/series.h"
#include "record/series_index.h"
#include "store/definition.h"

namespace stallmeter::internal {

class RegistryState;

// The series of one metric in this process, up to the series limit.
class Family {
 public:
  Family(RegistryState& registry, Definition definition, std::vector<std::string> label_names);

  static Status CheckLabelNames(const Definition& definition,
                                const std::vector<std::string>& names);

  Series& With(LabelValues values) noexcept {
    Series* const series = values.size() == label_count_ ? index_.Find(values) : nullptr;
    return series != nullptr ? *series : WithNew(values);
  }
  // Null if there is no such series.
  Series* Find(LabelValues values) const;

  void Drop(DropReason reason, std::string_view why) const noexcept;

  RegistryState& registry() const { return registry_; }
  const Definition& definition() const { return definition_; }
  const std::vector<std::string>& label_names() const { return label_names_; }
  MetricType type() const { return TypeOf(definition_.kind); }
  // Null unless it is a histogram.
  const Axis* axis() const { return axis_; }

  // The rest need the SetupLock. Its number in this process's slot:
  std::uint32_t Bind();
  std::string EncodeLabels(LabelValues values) const;
  std::string EncodeOverflowLabels() const;
  void OnRebind(Rebind why);

 private:
  Series& WithNew(LabelValues values) noexcept;
  Series& Add(LabelValues values);
  Series& Refuse(const std::string& why) const;

  const std::size_t label_count_;
  SeriesIndex index_;
  RegistryState& registry_;
  const Definition definition_;
  const std::vector<std::string> label_names_;
  const Axis* const axis_;
  std::atomic<Series*> overflow_ = nullptr;
  std::vector<std::unique_ptr<Series>> series_;
  std::uint32_t number_ = Writer::kNoRoom;
  std::uint32_t epoch_ = 0;  // The SlotOwner's, when `number_` was given.
};

}  // namespace stallmeter::internal
