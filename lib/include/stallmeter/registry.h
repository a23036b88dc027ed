#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "stallmeter/config.h"
#include "stallmeter/detail/export.h"
#include "stallmeter/status.h"

namespace stallmeter {
namespace internal {
class RegistryState;
struct Placement;
}  // namespace internal

// A clock for tests, which starts at 0 and moves only when told. Safe on any thread.
class ManualClock {
 public:
  std::chrono::nanoseconds now() const noexcept { return std::chrono::nanoseconds(now_.load()); }
  void Set(std::chrono::nanoseconds time) noexcept { now_ = time.count(); }
  void Advance(std::chrono::nanoseconds step) noexcept { now_ += step.count(); }

 private:
  std::atomic<std::int64_t> now_{0};
};

enum class StoreAccess {
  kReadWrite,
  kReadOnly,  // Serves what other processes record, as a sidecar does. The file may come later.
};

struct RegistryOptions {
  // Without one, the file that STALLMETER_CONFIG names is loaded and watched.
  std::optional<Config> config;
  // A file shared with other processes. Empty gives a store that only forked children share.
  std::string store;
  StoreAccess access = StoreAccess::kReadWrite;
  std::shared_ptr<const ManualClock> clock;
};

// A set of metrics, with its store and its config. Copies refer to the same set, and all methods
// are safe on any thread. Handles may outlive it; they then record nothing. That safety keeps its
// metric and label names allocated for good, so make few registries and keep them.
class STALLMETER_EXPORT Registry {
 public:
  // The process-wide registry. Its store is the file that STALLMETER_STORE names, or else one that
  // it shares with the job's other ranks and workers on this machine.
  static const Registry& Default();

  Registry();
  explicit Registry(RegistryOptions options);
  // No move, so that no Registry is ever empty.
  Registry(const Registry&) = default;
  Registry& operator=(const Registry&) = default;

  // Replaces the config, for handles that exist too. A failure changes nothing.
  Status Configure(const Config& config) const;
  // The same from a file, which is then watched for changes.
  Status LoadConfig(const std::string& path) const;
  Config config() const;
  // Why the config that the registry started with was refused, until a good one replaces it.
  Status status() const;

  // Labels what this process records from now on, in place of the rank that a launcher gave.
  void SetRank(int rank) const;

  // What another process sets STALLMETER_STORE to, in order to count here. For a store with no file
  // it holds while this process lives. Empty if the store cannot be shared.
  std::string store_path() const;

  internal::RegistryState& state() const noexcept { return *state_; }  // Not API.

 private:
  Registry(RegistryOptions options, internal::Placement placement);

  std::shared_ptr<internal::RegistryState> state_;
};

inline void SetRank(int rank) { Registry::Default().SetRank(rank); }

// The library's version, such as "0.1.0".
STALLMETER_EXPORT const char* Version() noexcept;

}  // namespace stallmeter
