#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "stallmeter/detail/export.h"
#include "stallmeter/registry.h"
#include "stallmeter/status.h"

namespace stallmeter {
namespace internal {
class Endpoint;
}

struct ServerOptions {
  // "address:port", in place of STALLMETER_LISTEN and `server.listen`. Port 0 picks a free port.
  std::string listen;
};

// The embedded endpoint. It serves from threads of its own until it is destroyed, and also pushes
// if the config has a `push.url`. In a forked child it does nothing, and the parent serves on.
//
// Every rank and worker of a job may start one on the default registry. Of those that ask for the
// same address and config, one listens, and another takes over if that one ends.
class STALLMETER_EXPORT Server {
 public:
  // Fails if the config is bad or the address cannot be bound. Recording goes on regardless.
  static Result<Server> Start(const Registry& registry = Registry::Default());
  static Result<Server> Start(const ServerOptions& options,
                              const Registry& registry = Registry::Default());

  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;
  ~Server();

  // False while another process of the job listens for this one.
  bool listening() const noexcept;
  int port() const noexcept;
  // Such as "http://127.0.0.1:10464".
  std::string url() const;

 private:
  explicit Server(std::unique_ptr<internal::Endpoint> endpoint);

  std::unique_ptr<internal::Endpoint> endpoint_;
};

struct ScrapeResponse {
  std::string content_type;
  std::string body;
};

// For a host with its own HTTP server: what /metrics answers to a request with this Accept header.
STALLMETER_EXPORT ScrapeResponse Scrape(std::string_view accept = {},
                                        const Registry& registry = Registry::Default());

}  // namespace stallmeter
