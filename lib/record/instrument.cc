#include "record/instrument.h"

namespace stallmeter::internal {

void Instrument::Orphan(Instrument* instrument) noexcept {
  instrument->OnLastHandleGone();
  for (const Lazy<Shard>& slot : instrument->shards_) {
    if (slot.get() == nullptr) continue;
    const LockedShard shard(*slot.get());
    shard->orphaned_ = true;
    if (shard->holds_ > 0) ++instrument->owners_;
  }
  instrument->Disown();
}

void Instrument::Disown() noexcept {
  if (--owners_ == 0) delete this;
}

// The open work is the parent's.
void Instrument::OnFork() {
  for (const Lazy<Shard>& slot : shards_) {
    Shard* const shard = slot.get();
    if (shard == nullptr) continue;
    Renew(shard->lock_);
    shard->holds_ = 0;
  }
}

}  // namespace stallmeter::internal
