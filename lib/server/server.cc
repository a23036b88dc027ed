#include "stallmeter/server.h"

#include <cstdlib>
#include <optional>

#include "base/text.h"
#include "diagnosis/monitor.h"
#include "exposition/exposition.h"
#include "record/config_health.h"
#include "server/bearer_token.h"
#include "server/http_server.h"
#include "server/routes.h"
#include "stallmeter/push.h"

namespace stallmeter {
namespace internal {
namespace {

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
    auto http =
        HttpServer::Start(*address, [&state](HttpExchange& exchange) { Route(state, exchange); });
    if (!http.ok()) return http.status();
    http_ = *std::move(http);
    watch_ = KeepWatch(state);
    if (auto pusher = Pusher::Start(registry_); pusher.ok()) pusher_ = *std::move(pusher);
    config_hook_.emplace(state.config(), [this](const Config& config) { OnConfig(config); });
    return {};
  }

  const Address& address() const { return http_->address(); }

 private:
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
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<PeriodicThread> watch_;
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
std::string Server::url() const {
  return endpoint_ ? "http://" + endpoint_->address().ToString() : "";
}

ScrapeResponse Scrape(std::string_view accept, const Registry& registry) {
  const internal::Exposition exposition(registry.state(), accept);
  return {exposition.content_type(), exposition.ToString()};
}

}  // namespace stallmeter
