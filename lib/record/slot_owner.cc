#include "record/slot_owner.h"

#include <cstdlib>

#include "base/log.h"
#include "base/text.h"

namespace stallmeter::internal {

std::string RankFromLauncher() {
  for (const char* variable : {"RANK", "RANK_ID", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"}) {
    const char* const value = std::getenv(variable);
    if (value == nullptr) continue;
    if (const auto rank = ParseNumber<std::uint32_t>(Trim(value))) return Cat(*rank);
  }
  return {};
}

SlotOwner::SlotOwner(std::string path, StoreAccess access, std::function<void()> on_claim)
    : path_(std::move(path)),
      access_(access),
      on_claim_(std::move(on_claim)),
      rank_(access == StoreAccess::kReadOnly ? "" : RankFromLauncher()) {}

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
    Log(Cat("cannot use the store ", path_.empty() ? "of the parent process" : path_, ": ",
            claimed.message(), "; other processes will not see this one's metrics"));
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
