#include "record/config_health.h"

#include "base/log.h"
#include "base/text.h"

namespace stallmeter::internal {

void ConfigHealth::OnReload(const Status& reload) {
  successful_.Set(reload.ok() ? 1 : 0);
  if (reload.ok()) return;
  failures_.Increment();
  Log(Cat(reload.message(), "; the config in effect is unchanged"));
}

void ConfigHealth::SetRestartNeeded(const std::string& key, bool needed) {
  if (!needed) {
    waiting_keys_.erase(key);
  } else if (waiting_keys_.insert(key).second) {
    Log(Cat("the change to ", key, " needs a restart"));
  }
  restart_needed_.Set(waiting_keys_.empty() ? 0 : 1);
}

}  // namespace stallmeter::internal
