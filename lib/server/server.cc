#include "stallmeter/server.h"

#include <atomic>
#include <cstdlib>
#include <optional>

#include "base/log.h"
#include "base/text.h"
#include "diagnosis/monitor.h"
#include "exposition/exposition.h"
#include "job/outlet.h"
#include "record/config_health.h"
#include "server/bearer_token.h"
#include "server/http_server.h"
#include "server/routes.h"
#include "stallmeter/push.h"

namespace stallmeter {
namespace internal {
namespace {

// A process that dies may give up its turn a moment before its port.
constexpr int kTakeoversBeforeLog = 10;

// The address that stands in place of the config's, or nothing.
std::string ListenOverride(const ServerOptions& options) {
  const char* const from_environment = std::getenv("STALLMETER_LISTEN");
  return options.listen.empty() && from_environment != nullptr ? from_environment : options.listen;
}

}  // namespace

class Endpoint {
 public:
  Endpoint(const Registry& registry, const ServerOptions& options)
      : registry_(registry), listen_override_(ListenOverride(options)) {}

  Status Start() {
    if (Status config = registry_.status(); !config.ok()) return config;
    if (const std::string& path = initial_.server.bearer_token_file; !path.empty()) {
      const auto token = ReadBearerToken(path);
      if (!token.ok())
        return Status::Error(Cat("server.bearer_token_file: ", token.status().message()));
    }
    const auto address = ParseListenAddress(ListenIn(initial_));
    if (!address.ok()) return Status::Error(Cat("cannot listen: ", address.status().message()));
    RegistryState& state = registry_.state();
    Outlet& outlet = outlet_.emplace(state, listen_override_);
    if (const auto shared = ParseListenAddress(outlet.shared_address());
        !outlet.shared_address().empty() && shared.ok()) {
      address_ = *shared;
    } else if (Status listening = Listen(*address); !listening.ok()) {
      if (!outlet.disagrees()) return listening;
      return Status::Error(listening.message() +
                           "; another process of this job serves with another address or config");
    } else {
      address_ = http_->address();
    }
    outlet.Open(address_.ToString());
    if (http_ != nullptr) {
      watch_ = KeepWatch(state);
    } else if (outlet.may_take_over()) {
      const Nanos next_try = TryToTakeOver();
      standby_.emplace("stallmeter-wait", next_try, [this] { return TryToTakeOver(); });
    }
    if (auto pusher = Pusher::Start(registry_); pusher.ok()) pusher_ = *std::move(pusher);
    config_hook_.emplace(state.config(), [this](const Config& config) { OnConfig(config); });
    return {};
  }

  bool listening() const { return listening_; }
  const Address& address() const { return address_; }

 private:
  Status Listen(const Address& address) {
    auto http = HttpServer::Start(
        address, [&state = registry_.state()](HttpExchange& exchange) { Route(state, exchange); });
    if (!http.ok()) return http.status();
    http_ = *std::move(http);
    listening_ = true;
    return {};
  }

  // Returns when to try again.
  Nanos TryToTakeOver() {
    constexpr std::chrono::milliseconds kInterval(100);
    if (!outlet_->TakeTurn()) return kInterval;
    if (http_ != nullptr) return std::chrono::hours(24);
    if (const Status listening = Listen(address_); listening.ok()) {
      watch_ = KeepWatch(registry_.state());
    } else if (++failed_takeovers_ == kTakeoversBeforeLog) {
      Log(Cat("cannot take over from the process that served: ", listening.message()));
    }
    return kInterval;
  }

  const std::string& ListenIn(const Config& config) const {
    return listen_override_.empty() ? config.server.listen : listen_override_;
  }

  void OnConfig(const Config& config) {
    ConfigHealth& health = registry_.state().config_health();
    health.SetRestartNeeded("server.listen", ListenIn(config) != ListenIn(initial_));
    health.SetRestartNeeded("push.url", !pusher_ && !config.push.url.empty());
  }

  const Registry registry_;
  const Config initial_ = registry_.config();
  const std::string listen_override_;
  std::optional<Outlet>
      outlet_;  // It goes after the listener, so that a successor finds the port free.
  Address address_;
  std::atomic<bool> listening_ = false;
  // Once there is a standby, they are its thread's.
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<PeriodicThread> watch_;
  int failed_takeovers_ = 0;
  std::optional<PeriodicThread> standby_;
  std::optional<Pusher> pusher_;
  std::optional<ConfigHook> config_hook_;
};

}  // namespace internal

Result<Server> Server::Start(const Registry& registry) { return Start({}, registry); }

Result<Server> Server::Start(const ServerOptions& options, const Registry& registry) {
  auto endpoint = std::make_unique<internal::Endpoint>(registry, options);
  if (Status started = endpoint->Start(); !started.ok()) return started;
  return Server(std::move(endpoint));
}

Server::Server(std::unique_ptr<internal::Endpoint> endpoint) : endpoint_(std::move(endpoint)) {}
Server::Server(Server&& other) noexcept = default;
Server& Server::operator=(Server&& other) noexcept = default;
Server::~Server() = default;

int Server::port() const noexcept { return endpoint_ ? endpoint_->address().port : 0; }
bool Server::listening() const noexcept { return endpoint_ && endpoint_->listening(); }
std::string Server::url() const {
  return endpoint_ ? "http://" + endpoint_->address().ToString() : "";
}

ScrapeResponse Scrape(std::string_view accept, const Registry& registry) {
  const internal::Exposition exposition(registry.state(), accept);
  return {exposition.content_type(), exposition.ToString()};
}

}  // namespace stallmeter
