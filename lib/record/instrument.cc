#include "record/instrument.h"

namespace stallmeter::internal {

void Sharded::OnLastHandleGone(Sharded* instrument) noexcept {
  for (const Lazy<Shard>& slot : instrument->shards_) {
    Shard* const shard = slot.get();
    if (shard == nullptr) continue;
    const std::lock_guard lock(shard->lock);
    shard->orphaned = true;
    if (shard->users > 0) ++instrument->owners_;
  }
  instrument->Disown();
}

void Sharded::Disown() noexcept {
  if (--owners_ == 0) delete this;
}

// The open work is the parent's.
void Sharded::OnFork() {
  for (const Lazy<Shard>& slot : shards_) {
    Shard* const shard = slot.get();
    if (shard == nullptr) continue;
    Renew(shard->lock);
    shard->users = 0;
    shard->OnFork();
  }
}

}  // namespace stallmeter::internal
