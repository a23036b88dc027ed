#include "job/push_turns.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <map>

#include "base/text.h"
#include "collect/collector.h"
#include "job/family.h"
#include "job/membership.h"

namespace stallmeter::internal {
namespace {

// A counter, since it must outlive the process that pushed.
constexpr CounterMetric kNames = {
    "stallmeter_push_instance_order_total",
    "For each group that this store is pushed to, the highest names its instance."};
constexpr char kNameLabel[] = "name";
constexpr char kGroupLabel[] = "group";

std::uint32_t DigestOfGroup(const Config& config) {
  std::string group = Cat(config.push.url, '\n', config.push.job);
  for (const auto& [label, value] : config.push.grouping) group += Cat('\n', label, '=', value);
  return Digest(group);
}

std::string OwnName(RegistryState& registry) {
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  const SetupLock lock;
  const std::string& rank = registry.slot().rank();
  if (!rank.empty()) return Cat(host, '/', rank);
  // The store that it has left may be pushed under the host's name.
  const Membership* const membership = Membership::Of(registry);
  return membership != nullptr && membership->left_a_shown_store ? Cat(host, "/pid", getpid())
                                                                 : host;
}

// Where the file cannot be locked at all, as by a reader, nobody is in the way.
bool TryLock(const OwnDescriptor& descriptor, std::int64_t byte) {
  return StoreFile::TryLock(descriptor.number(), byte) || (errno != EAGAIN && errno != EACCES);
}

std::unique_ptr<OwnDescriptor> OpenAgain(const std::shared_ptr<StoreFile>& store) {
  return std::make_unique<OwnDescriptor>(
      [&] { return store == nullptr ? -1 : store->OpenAgain(); });
}

}  // namespace

bool WasPushedElsewhere(RegistryState& registry, const Config& config) {
  const Snapshot snapshot = registry.Attachment<Collector>().Collect();
  const std::span<const Sample> pushed = snapshot.samples(kNames.name);
  const std::string group = Cat(DigestOfGroup(config));
  return !pushed.empty() && std::ranges::none_of(pushed, [&](const Sample& each) {
    return each.labels->Get(kGroupLabel) == group;
  });
}

std::shared_ptr<StoreFile> PushTurns::store() const {
  const SetupLock lock;
  return registry_.slot().file();
}

bool PushTurns::IsOnDuty(const Config& config) {
  const std::int64_t byte = kFirstPushByte + 1 + DigestOfGroup(config);
  if (std::exchange(duty_byte_, byte) != byte) duty_ = OpenAgain(store());
  return TryLock(*duty_, byte);
}

std::shared_ptr<void> PushTurns::WaitForTurn(std::chrono::nanoseconds patience) const {
  std::shared_ptr<OwnDescriptor> turn = OpenAgain(store());
  KeepTrying([&] { return TryLock(*turn, kFirstPushByte); }, patience);
  return turn;
}

std::string PushTurns::Instance(const Config& config) {
  // A rank on another host may inherit both variables, and still has a store of its own.
  const std::optional<std::string> given = Variable(kStoreInstanceVariable);
  const std::shared_ptr<StoreFile> file = store();
  if (given && IsStoreGiven()) {
    const std::string path = *Variable(kStoreVariable);
    if (file != nullptr ? file->IsAt(path) : registry_.slot().path() == path) return *given;
  }
  const Snapshot snapshot = registry_.Attachment<Collector>().Collect();
  const std::string group = Cat(DigestOfGroup(config));
  std::map<std::string_view, double> order;
  for (const Sample& sample : snapshot.samples(kNames.name)) {
    if (sample.labels->Get(kGroupLabel) == group)
      order[sample.labels->Get(kNameLabel)] += sample.value;
  }
  const auto in_use =
      std::ranges::max_element(order, {}, [](const auto& entry) { return entry.second; });
  const auto chosen = config.push.grouping.find("instance");
  std::string own = chosen != config.push.grouping.end() ? chosen->second : OwnName(registry_);
  // Only the process that gave the name changes it, when its rank changes.
  if (in_use != order.end() && (in_use->first != named_here_ || own == named_here_))
    return std::string(in_use->first);
  if (registry_.slot().access() == StoreAccess::kReadWrite) {
    const double highest = in_use == order.end() ? 0 : in_use->second;
    SeriesSet(registry_, {{kNameLabel, own}, {kGroupLabel, group}})
        .Add(kNames)
        .Increment(highest + 1);
    named_here_ = own;
  }
  return own;
}

}  // namespace stallmeter::internal
