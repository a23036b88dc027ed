#include "subjects/device/device_busy.h"

#include "subjects/device/clock_drift.h"
#include "subjects/device/metrics.h"
#include "subjects/device/poller.h"

namespace stallmeter::internal {
namespace {

// Longer spans never go to a backlog, which no scrape sees until it is drained.
constexpr Nanos kWorthWaiting = std::chrono::microseconds(10);
// A backlog tries the union's lock at each multiple of the first size, and waits at the second.
constexpr std::size_t kBacklogSpans = 128;
constexpr std::size_t kMostBacklogSpans = 512;
// Host spans stay where they are for smaller corrections, which are noise.
constexpr Nanos kLeastCorrection = std::chrono::microseconds(100);
// There may be hundreds of subjects, and few have more events than this open at once.
constexpr std::size_t kExactBlocksOfASubject = 128;

}  // namespace

class DeviceBusy::Flush final : public Poller::Task {
 public:
  Flush(std::shared_ptr<DeviceBusy> busy, Backlog& backlog)
      : busy_(std::move(busy)), backlog_(backlog) {}

  bool Poll() noexcept override try {
    const auto waiting = backlog_.waiting.Lock();
    busy_->Drain(*waiting, *busy_->unions_->Lock());
    backlog_.open = false;
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

 private:
  const std::shared_ptr<DeviceBusy> busy_;
  Backlog& backlog_;
};

DeviceBusy::DeviceBusy(RegistryState& registry, const std::string& device, SecondsCounter seconds)
    : seconds_(seconds), series_(registry, {{device_metrics::kDeviceLabel, device}}) {}

template <typename Add>
void DeviceBusy::AddToEach(Unions& unions, DeviceUsers users, Nanos start, const Lane& lane,
                           const Add& add) {
  if (users != unions.users || start < unions.only_theirs_from) [[unlikely]]
    SwitchUsers(unions, users);
  const Nanos growth = add(unions.all);
  seconds_.Add(growth, lane);
  if (start >= unions.only_theirs_from) [[likely]] {
    if (unions.of_users[0] != nullptr) unions.of_users[0]->seconds.Add(growth, lane);
    if (unions.of_users[1] != nullptr) unions.of_users[1]->seconds.Add(growth, lane);
    return;
  }
  for (SubjectUnion* const own : unions.of_users) {
    if (own != nullptr) own->seconds.Add(add(own->spans));
  }
  unions.only_theirs_from = unions.all.end();
}

void DeviceBusy::SwitchUsers(Unions& unions, DeviceUsers users) {
  for (SubjectUnion* const own : unions.of_users) {
    if (own != nullptr) own->spans.CopyFrom(unions.all, unions.only_theirs_from);
  }
  unions.only_theirs_from = unions.all.end();
  unions.of_users = {UnionOf(unions, users.model), UnionOf(unions, users.loop)};
  unions.users = users;
}

DeviceBusy::SubjectUnion* DeviceBusy::UnionOf(Unions& unions, SubjectId subject) {
  if (subject == SubjectId::kNone) return nullptr;
  const auto found = unions.by_subject.find(subject);
  if (found != unions.by_subject.end()) return &found->second;
  const SecondsCounter seconds = series_.Add(
      device_metrics::kSubjectBusy, {{device_metrics::kSubjectLabel, NameOfSubject(subject)}});
  return &unions.by_subject
              .emplace(subject, SubjectUnion{seconds, SpanUnion(kExactBlocksOfASubject)})
              .first->second;
}

void DeviceBusy::AddHostSpan(Span span, DeviceUsers users, unsigned shard,
                             const Lane& lane) noexcept try {
  Backlog& backlog = (*backlogs_)[shard];
  const bool may_wait = span.length() < kWorthWaiting;
  if (may_wait && backlog.open.load(std::memory_order_relaxed)) return Defer(backlog, span, users);
  const auto unions = may_wait ? unions_->TryLock() : unions_->Lock();
  if (!unions) return Defer(backlog, span, users);
  span = {span.start + unions->host_to_union, span.end + unions->host_to_union};
  AddToEach(*unions, users, span.start, lane, [&](SpanUnion& each) { return each.Add(span); });
} catch (const std::bad_alloc&) {
}

void DeviceBusy::Defer(Backlog& backlog, Span span, DeviceUsers users) {
  const auto waiting = backlog.waiting.Lock();
  if (!backlog.open.load(std::memory_order_relaxed)) {
    Poller::Get().Add(std::make_shared<Flush>(shared_from_this(), backlog));
    backlog.open = true;
  }
  if (waiting->users != users) {
    Drain(*waiting, *unions_->Lock());
    waiting->users = users;
  }
  waiting->spans.push_back(span);
  const std::size_t size = waiting->spans.size();
  if (size % kBacklogSpans != 0) return;
  const auto unions = size < kMostBacklogSpans ? unions_->TryLock() : unions_->Lock();
  if (unions) Drain(*waiting, *unions);
}

// AddAll overwrites the spans with parts of their union, so they serve again.
void DeviceBusy::Drain(Spans& waiting, Unions& unions) {
  if (waiting.spans.empty()) return;
  for (Span& span : waiting.spans) {
    span = {span.start + unions.host_to_union, span.end + unions.host_to_union};
  }
  const Nanos start = std::ranges::min(waiting.spans, {}, &Span::start).start;
  AddToEach(unions, waiting.users, start, *current_lane,
            [&](SpanUnion& each) { return each.AddAll(waiting.spans); });
  waiting.spans.clear();
}

Nanos DeviceBusy::AddDeviceSpan(const DeviceTimes& times, DeviceUsers users, Nanos tracked,
                                Nanos now) noexcept try {
  // The host learns of everything late, so each sighting is an upper bound, and the least is best.
  Nanos bound = now - times.ended;
  if (times.queued) bound = std::min(bound, tracked - *times.queued);

  const auto unions = unions_->Lock();
  Nanos& to_host = unions->device_to_host;
  if (!unions->device_to_union) unions->device_to_union = to_host = bound;
  to_host = std::min(bound, to_host + MostDrift(abs(now - unions->estimated_at)));
  unions->estimated_at = now;
  const Nanos shift = *unions->device_to_union;
  if (abs(shift - to_host - unions->host_to_union) > kLeastCorrection) {
    unions->host_to_union = shift - to_host;
  }
  const Span span = {times.started + shift, times.ended + shift};
  AddToEach(*unions, users, span.start, *current_lane,
            [&](SpanUnion& each) { return each.Add(span); });
  return to_host;
} catch (const std::bad_alloc&) {
  return Nanos(0);
}

}  // namespace stallmeter::internal
