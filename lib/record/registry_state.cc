#include "record/registry_state.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "record/config_health.h"

namespace stallmeter::internal {
namespace {

constexpr std::size_t kMaxFamilies = 100'000;

const std::vector<double>& BoundsFor(const std::string& name, const std::vector<double>& declared,
                                     const Config& config) {
  const auto configured = config.buckets.find(name);
  return configured == config.buckets.end() ? declared : configured->second;
}

}  // namespace

RegistryState::RegistryState(RegistryOptions options, Placement placement)
    : manual_clock_(std::move(options.clock)),
      config_([this](const Status& reload) { config_health_->OnReload(reload); }),
      slot_(std::move(placement), [this] { config_.ResumeWatch(); }) {
  ProcessClock::Start();
  Family* const dropped = *Declare(
      {kDroppedName, "Times that something was not recorded or exported as asked."}, {"reason"});
  for (std::size_t i = 0; i < dropped_.size(); ++i) {
    dropped_[i] = dropped->With({kDropReasons[i]}).AsCounter();
  }
  config_health_ = new ConfigHealth(*this);
  OnConfig(*config_.Get());
  config_.Start(options.config);
}

void RegistryState::Retire() {
  config_.StopWatch();
  // One at a time and unlocked, since each may have a thread that uses the lock or the others.
  for (std::shared_ptr<void> attachment;; attachment = nullptr) {
    const SetupLock lock;
    if (attachments_.empty()) {
      slot_.Close();
      return;
    }
    attachment = std::move(attachments_.back().second);
    attachments_.pop_back();
  }
}

Result<Family*> RegistryState::Declare(Definition definition,
                                       std::vector<std::string> label_names) {
  auto family = FindOrAdd(std::move(definition), std::move(label_names));
  if (!family.ok()) Drop(DropReason::kInvalidMetric, "refused", family.status().message());
  return family;
}

Result<Family*> RegistryState::FindOrAdd(Definition definition,
                                         std::vector<std::string> label_names) {
  const SetupLock lock;
  const std::string name = definition.name;
  if (const auto known = families_.find(name); known != families_.end()) {
    const Family& family = *known->second.family;
    const auto other = [&](std::string_view what) {
      return Status::Error(Cat(name, " is already a ", TypeName(family.type()), what));
    };
    if (family.definition().kind != definition.kind) return other("");
    if (family.label_names() != label_names) return other(" with other labels");
    if (family.definition().merge != definition.merge) return other(" that merges another way");
    if (known->second.bounds != definition.bounds) return other(" with other bounds");
    return known->second.family.get();
  }

  if (families_.size() >= kMaxFamilies)
    return Status::Error(Cat("over ", kMaxFamilies, " metrics"));
  definition.help = ToUtf8(definition.help);
  const auto type_of = [&](const std::string& other) -> std::optional<MetricType> {
    const auto found = families_.find(other);
    return found == families_.end() ? std::nullopt : std::optional(found->second.family->type());
  };
  for (const Status& check : {definition.Check(), Family::CheckLabelNames(definition, label_names),
                              CheckNoClash(name, TypeOf(definition.kind), type_of)}) {
    if (!check.ok()) return check;
  }

  Declared declared = {nullptr, definition.bounds};
  if (definition.kind == Kind::kHistogram) {
    definition.bounds = BoundsFor(name, declared.bounds, *config_.Get());
  }
  declared.family = std::make_unique<Family>(*this, std::move(definition), std::move(label_names));
  return (families_[name] = std::move(declared)).family.get();
}

void RegistryState::Drop(DropReason reason, std::string_view subject,
                         std::string_view why) noexcept {
  dropped_[static_cast<int>(reason)].Increment();
  LogOnce(reason, subject, why);
}

void RegistryState::LogOnce(DropReason reason, std::string_view subject,
                            std::string_view why) noexcept try {
  std::atomic<bool>& logged = logged_[static_cast<int>(reason)];
  if (logged.load(std::memory_order_relaxed) || logged.exchange(true)) return;
  Log(Cat(subject, ": ", why, " (counted in ", kDroppedName, "{reason=\"",
          kDropReasons[static_cast<int>(reason)], "\"})"));
} catch (const std::bad_alloc&) {
}

void RegistryState::OnConfig(const Config& config) {
  series_limit_ = config.limits.series_per_metric;
  const bool stale = std::any_of(families_.begin(), families_.end(), [&](const auto& entry) {
    const Family& family = *entry.second.family;
    return family.axis() != nullptr &&
           family.definition().bounds != BoundsFor(entry.first, entry.second.bounds, config);
  });
  config_health_->SetRestartNeeded("buckets", stale);
}

void RegistryState::OnRebind(Rebind why) {
  if (why != Rebind::kForked) {
    for (const auto& [name, declared] : families_) declared.family->OnRebind(why);
    return;
  }
  // Their locks and threads are the parent's.
  if (!attachments_.empty()) KeepForever(new auto(std::exchange(attachments_, {})));
}

}  // namespace stallmeter::internal
