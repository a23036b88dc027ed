#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/setup_lock.h"
#include "config/values.h"
#include "server/http_exchange.h"
#include "stallmeter/status.h"

struct mg_context;

namespace stallmeter::internal {

// civetweb, kept from harming its host. Every request goes to the handler, so no file is ever
// served.
class HttpServer {
 public:
  // Runs on several threads at once, each with a stack of only 100 KiB. It may throw.
  using Handler = std::function<void(HttpExchange&)>;

  static Result<std::unique_ptr<HttpServer>> Start(const Address& address, Handler handler);
  // Waits for running handlers.
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  // With the port that was bound.
  const Address& address() const { return address_; }

 private:
  HttpServer(Address address, Handler handler)
      : address_(std::move(address)), handler_(std::move(handler)) {}
  Status Listen();
  int Handle(mg_connection* connection) const noexcept;
  bool IsListener(int descriptor) const;
  void OnFork();

  Address address_;
  const Handler handler_;
  mg_context* context_ = nullptr;
  int listener_ = -1;
  std::atomic<int> threads_started_ = 0;
  ForkHook fork_hook_{[this] { OnFork(); }};
};

}  // namespace stallmeter::internal
