#include "server/http_server.h"

#include <civetweb.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "base/text.h"
#include "base/threads.h"

namespace stallmeter::internal {
namespace {

constexpr int kWorkers = 16;
// For this long the kernel keeps a connection that has sent nothing, so that it holds no worker.
constexpr int kSilentSeconds = 60;

constinit thread_local std::string* start_log = nullptr;

HttpServer& ServerOf(const mg_context* context) {
  return *static_cast<HttpServer*>(mg_get_user_data(context));
}

// civetweb logs "cannot bind to 127.0.0.1:80: 98 (Address already in use)".
std::string CauseIn(const std::string& log) {
  const std::size_t open = log.find('(');
  return open == std::string::npos ? log : log.substr(open + 1, log.find(')', open) - open - 1);
}

// civetweb's own error page calls gmtime, which would overwrite the result of the host's call.
int ReplyWithError(mg_connection* connection, int status, const char* message) noexcept {
  try {
    HttpExchange(connection).ReplyText(status, message);
  } catch (const std::exception&) {  // The client has gone.
  }
  return 0;
}

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address, Handler handler) {
  std::unique_ptr<HttpServer> server(new HttpServer(address, std::move(handler)));
  const Status listening = server->Listen();
  if (listening.ok()) return server;
  return Status::Error(Cat("cannot listen on ", address.ToString(), ": ", listening.message()));
}

Status HttpServer::Listen() {
  // Also keeps a fork, or another server's start, from seeing SIGPIPE while it is changed.
  const SetupLock lock;
  mg_init_library(0);
  if (address_.host.starts_with('[') && mg_check_feature(MG_FEATURES_IPV6) == 0) {
    return Status::Error("this civetweb was built without IPv6");
  }

  const std::string ports = address_.ToString();
  const std::string workers = Cat(kWorkers);
  // clang-format off
  const char* options[] = {
      "listening_ports", ports.c_str(),
      "num_threads", workers.c_str(),
      "enable_keep_alive", "no",  // An idle connection would hold a worker.
      "tcp_nodelay", "1",
      "request_timeout_ms", "2000",
      nullptr};
  // clang-format on
  mg_callbacks callbacks = {};
  callbacks.begin_request = [](mg_connection* connection) {
    return ServerOf(mg_get_context(connection)).Handle(connection);
  };
  callbacks.http_error = ReplyWithError;
  callbacks.init_thread = [](const mg_context* context, int /*type*/) -> void* {
    pthread_setname_np(pthread_self(), "stallmeter-http");
    ++ServerOf(context).threads_started_;
    return nullptr;
  };
  callbacks.log_message = [](const mg_connection* /*connection*/, const char* message) {
    if (start_log != nullptr && start_log->empty()) *start_log = message;
    return 1;
  };

  // Each civetweb thread makes the whole process ignore SIGPIPE as it starts, which is undone
  // below.
  struct sigaction host_action = {};
  sigaction(SIGPIPE, nullptr, &host_action);
  std::string log;
  {
    const BlockedSignals blocked;
    start_log = &log;
    context_ = mg_start(&callbacks, this, options);
    start_log = nullptr;
  }
  for (int waits = 0; context_ != nullptr && threads_started_ <= kWorkers && waits < 20'000;
       ++waits) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  sigaction(SIGPIPE, &host_action, nullptr);
  if (context_ == nullptr) return Status::Error(CauseIn(log));

  mg_server_port bound = {};
  mg_get_server_ports(context_, 1, &bound);
  address_.port = bound.port;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error)) {
    const int descriptor = ParseNumber<int>(entry.path().filename().native()).value_or(-1);
    if (IsListener(descriptor)) listener_ = descriptor;
  }
  setsockopt(listener_, IPPROTO_TCP, TCP_DEFER_ACCEPT, &kSilentSeconds, sizeof kSilentSeconds);
  return {};
}

HttpServer::~HttpServer() {
  if (context_ == nullptr) return;
  // Wakes the accepting thread, which mg_stop would otherwise wait for up to 2 s.
  if (IsListener(listener_)) shutdown(listener_, SHUT_RDWR);
  mg_stop(context_);
}

int HttpServer::Handle(mg_connection* connection) const noexcept {
  constexpr int kServerError = 500;
  // Or civetweb would go on to read any request body, for as long as that takes.
  mg_disable_connection_keep_alive(connection);
  HttpExchange exchange(connection);
  try {
    handler_(exchange);
  } catch (const std::exception& error) {
    if (exchange.status() == 0) ReplyWithError(connection, kServerError, error.what());
  }
  return exchange.status() == 0 ? kServerError : exchange.status();
}

bool HttpServer::IsListener(int descriptor) const {
  int listening = 0;
  socklen_t size = sizeof listening;
  getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size);
  sockaddr_storage storage = {};
  auto* const bound = reinterpret_cast<sockaddr*>(&storage);
  size = sizeof storage;
  char host[INET6_ADDRSTRLEN];
  char port[8];
  if (listening == 0 || getsockname(descriptor, bound, &size) != 0 ||
      getnameinfo(bound, size, host, sizeof host, port, sizeof port,
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return false;
  }
  return port == Cat(address_.port) && (bound->sa_family == AF_INET6 || host == address_.host);
}

// A child that kept the listener would hold the port after the parent's end, and answer nobody.
void HttpServer::OnFork() {
  if (IsListener(listener_)) close(listener_);
  listener_ = -1;
  if (context_ != nullptr) KeepForever(std::exchange(context_, nullptr));
}

}  // namespace stallmeter::internal
