#include "server/push_instance.h"

#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/text.h"
#include "record/registry_state.h"

namespace stallmeter::internal {

std::string PushInstance(const Registry& registry) {
  // A rank on another host may inherit both variables, and still has a store of its own.
  const char* const store = std::getenv("STALLMETER_STORE");
  const char* const of_store = std::getenv(kStoreInstanceVariable);
  if (store != nullptr && of_store != nullptr && registry.store_path() == store) return of_store;

  const Labels grouping = registry.config().push.grouping;
  if (const auto chosen = grouping.find("instance"); chosen != grouping.end())
    return chosen->second;

  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  const SetupLock lock;
  const std::string& rank = registry.state().slot().rank();
  return rank.empty() ? host : Cat(host, '/', rank);
}

}  // namespace stallmeter::internal
