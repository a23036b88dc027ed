#include "record/slot_owner.h"

#include "base/log.h"
#include "base/text.h"

namespace stallmeter::internal {

SlotOwner::SlotOwner(Placement placement, std::function<void()> on_claim)
    : path_(std::move(placement.path)),
      access_(placement.access),
      on_claim_(std::move(on_claim)),
      file_(std::move(placement.file)),
      rank_(std::move(placement.rank)) {}

Writer* SlotOwner::writer() {
  if (writer_ == nullptr && !closed_) {
    if (access_ == StoreAccess::kReadWrite) Claim();
    if (writer_ == nullptr) writer_ = Writer::Private();
    on_claim_();
  }
  return writer_.get();
}

void SlotOwner::Claim() {
  const bool inherited = file_ != nullptr && file_->descriptor() >= 0;
  if (inherited || !path_.empty()) {
    const Status claimed = ClaimIn(inherited ? file_ : StoreFile::Open(path_, access_));
    if (claimed.ok()) return;
    Log(Cat("cannot use the store ", path_.empty() ? "of the job" : path_, ": ", claimed.message(),
            "; other processes will not see this one's metrics"));
  } else if (file_ != nullptr) {
    Log("this process closed the store's descriptor; its parent will not see its metrics");
  }
  file_ = nullptr;
  if (const Status claimed = ClaimIn(StoreFile::Anonymous()); !claimed.ok()) {
    Log(Cat("cannot make a store: ", claimed.message(), "; forked children will not be counted"));
  }
}

Status SlotOwner::ClaimIn(Result<std::shared_ptr<StoreFile>> file) {
  if (!file.ok()) return file.status();
  auto writer = Writer::Claim(*file);
  if (!writer.ok()) return writer.status();
  file_ = *std::move(file);
  writer_ = *std::move(writer);
  return {};
}

Status SlotOwner::MoveTo(std::shared_ptr<StoreFile> file) {
  std::unique_ptr<Writer> old = std::move(writer_);
  if (Status claimed = ClaimIn(std::move(file)); !claimed.ok()) {
    writer_ = std::move(old);
    return claimed;
  }
  ++epoch_;
  on_rebind_.Run(Rebind::kMoved);
  if (old != nullptr) old->HandCountsTo(*writer_);
  on_claim_();
  return {};
}

void SlotOwner::Close() {
  closed_ = true;
  writer_ = nullptr;
  file_ = nullptr;
}

void SlotOwner::SetRank(std::string rank) {
  if (rank == rank_) return;
  rank_ = std::move(rank);
  ++epoch_;
  on_rebind_.Run(Rebind::kRelabeled);
}

void SlotOwner::OnFork() {
  if (writer_ != nullptr) KeepForever(writer_.release());
  ++epoch_;
  on_rebind_.Run(Rebind::kForked);
}

}  // namespace stallmeter::internal
