#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job/notices.h"
#include "record/registry_state.h"

namespace stallmeter::internal {

// This process's part in serving or pushing its job's store. Processes that ask for the same share
// one endpoint, and one that asks for something else gets that, on a store of its own. For any but
// the default registry, there are no others.
class Outlet {
 public:
  // Looks at what the others do, and keeps them waiting until Open. `listen` is nothing for a push,
  // and empty for the config's address.
  Outlet(RegistryState& registry, const std::optional<std::string>& listen);
  ~Outlet();
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;

  // Where another process already serves as this one asks. Empty if none does.
  const std::string& shared_address() const { return shared_address_; }
  // False for one that has no config of its own, and so might go on without the bearer token.
  bool may_take_over() const { return may_take_over_; }

  // Whether others of the job show its store in another way.
  bool disagrees() const { return disagrees_; }

  // Moves to the store that it is to show, and tells the others. `address` is empty for a push.
  void Open(const std::string& address);
  // Whether it is this process's turn to listen at that address. It then stays so.
  bool TakeTurn();

 private:
  bool ShareWithOne(const std::vector<Notice>& others);
  bool IsJobOfItsOwn(const Config& config) const;
  bool MustStay() const;
  void Announce(const Config& config);
  bool HasConfigOf(const Notice& other) const;
  bool Agrees(const Notice& other) const;

  RegistryState& registry_;
  const bool serves_;
  const std::string asked_address_;
  // Digests of what it asks for. The config's is empty if that is the default.
  std::string listen_;
  std::string config_;
  std::string config_file_;

  std::vector<std::string> topics_;
  Posted choosing_;
  std::shared_ptr<StoreFile> store_;
  std::string shared_address_;
  bool may_take_over_ = true;
  bool disagrees_ = false;
  std::string address_;
  std::vector<Posted> notices_;
  Posted turn_;
  std::optional<Origin> opened_;
  std::optional<ConfigHook> config_hook_;
};

}  // namespace stallmeter::internal
