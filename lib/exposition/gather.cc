#include "exposition/gather.h"

#include <list>
#include <mutex>

#include "diagnosis/monitor.h"
#include "exposition/process_metrics.h"
#include "subjects/snapshot.h"

namespace stallmeter {
namespace internal {
namespace {

// The host's own metrics.
class Sources {
 public:
  explicit Sources(RegistryState& registry) : registry_(registry) {}

  void Add(MetricSource source) {
    const SetupLock lock;
    added_.push_back(std::move(source));
  }

  void AddTo(Snapshot& snapshot) {
    const std::lock_guard calling(mutex_);
    {
      const SetupLock lock;
      sources_.splice(sources_.end(), added_);
    }
    sources_.remove_if([&](const MetricSource& source) { return !Call(source, snapshot); });
  }

 private:
  // False if the source is to be forgotten.
  bool Call(const MetricSource& source, Snapshot& snapshot) try {
    const auto families = source();
    if (!families) return false;
    for (const CollectedFamily& family : *families) {
      const Status added = snapshot.Add(family);
      if (!added.ok()) registry_.Drop(DropReason::kInvalidMetric, "a source", added.message());
    }
    return true;
  } catch (const std::exception& error) {
    registry_.Drop(DropReason::kCallbackFailed, "a source threw", error.what());
    return true;
  } catch (...) {
    registry_.Drop(DropReason::kCallbackFailed, "a source threw", "not a std::exception");
    return true;
  }

  RegistryState& registry_;
  std::list<MetricSource> added_;  // Guarded by the SetupLock, so Add never waits for a scrape.
  std::mutex mutex_;               // Guards `sources_`, and is held while they run.
  std::list<MetricSource> sources_;
};

}  // namespace

Snapshot Gather(RegistryState& registry, Detail detail, Extent extent) {
  Snapshot snapshot = TakeSnapshot(registry, detail);
  registry.Attachment<Monitor>().AddGaugesTo(snapshot);
  snapshot.Add({"stallmeter_build_info",
                "The version of stallmeter that serves these metrics.",
                MetricType::kGauge,
                {{{{"version", Version()}}, 1}}});
  if (extent >= Extent::kWithSources) registry.Attachment<Sources>().AddTo(snapshot);
  if (extent >= Extent::kWithProcess && registry.slot().access() != StoreAccess::kReadOnly) {
    for (const CollectedFamily& family : ReadProcessMetrics()) {
      if (snapshot.Find(family.name) == nullptr) snapshot.Add(family);
    }
  }
  return snapshot;
}

}  // namespace internal

std::vector<CollectedFamily> Collect(const Registry& registry) {
  return Gather(registry.state(), internal::Detail::kClassic, internal::Extent::kOwn).ToCollected();
}

void AddSource(MetricSource source, const Registry& registry) {
  registry.state().Attachment<internal::Sources>().Add(std::move(source));
}

}  // namespace stallmeter
