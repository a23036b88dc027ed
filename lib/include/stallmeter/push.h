#pragma once

#include <memory>

#include "stallmeter/detail/export.h"
#include "stallmeter/registry.h"
#include "stallmeter/status.h"

namespace stallmeter {
namespace internal {
class PushLoop;
}

// Pushes to the Pushgateway in the config's `push` section: at once, every `push.interval`, and
// when it is destroyed. No call waits longer than `push.timeout`. In a forked child it does
// nothing. Of the processes that share a store, one makes the periodic pushes.
class STALLMETER_EXPORT Pusher {
 public:
  // Fails if the config is bad or has no `push.url`. The gateway need not be up yet.
  static Result<Pusher> Start(const Registry& registry = Registry::Default());

  Pusher(Pusher&& other) noexcept;
  Pusher& operator=(Pusher&& other) noexcept;
  ~Pusher();

  // Pushes now, and says whether the gateway took it.
  Status Push();

 private:
  explicit Pusher(std::unique_ptr<internal::PushLoop> loop);

  std::unique_ptr<internal::PushLoop> loop_;
};

}  // namespace stallmeter
