#include "server/http_client.h"

#include <civetweb.h>

#include <memory>

#include "base/setup_lock.h"
#include "base/text.h"

namespace stallmeter::internal {
namespace {

constexpr std::size_t kMaxResponseBytes = 16 << 20;

}  // namespace

Result<std::string> Fetch(const HttpRequest& request, std::chrono::nanoseconds timeout) {
  const auto failure = [&](const auto&... cause) {
    return Status::Error(OneLine(Cat(request.url.ToString(), ": ", cause...)));
  };
  {
    const SetupLock lock;
    mg_init_library(0);
  }
  const Address& address = request.url.address;
  char error[256] = "";
  const std::unique_ptr<mg_connection, void (*)(mg_connection*)> connection(
      mg_connect_client(address.host.c_str(), address.port, 0, error, sizeof error),
      mg_close_connection);
  if (!connection) return failure("cannot connect: ", error);

  std::string message =
      Cat(request.method, ' ', request.url.path.empty() ? "/" : request.url.path,
          " HTTP/1.1\r\nHost: ", address.ToString(),
          "\r\nConnection: close\r\nContent-Length: ", request.body.size(), "\r\n");
  for (const auto& [name, value] : request.headers) message += Cat(name, ": ", value, "\r\n");
  message.append("\r\n").append(request.body);
  mg_write(connection.get(), message.data(), message.size());
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  if (mg_get_response(connection.get(), error, sizeof error, static_cast<int>(milliseconds)) < 0) {
    return failure("no answer: ", error);
  }

  std::string body;
  char chunk[4096];
  for (int size = 0; (size = mg_read(connection.get(), chunk, sizeof chunk)) > 0;) {
    body.append(chunk, size);
    if (body.size() > kMaxResponseBytes) return failure("the answer is over 16 MiB");
  }
  const int status = mg_get_response_info(connection.get())->status_code;
  if (status / 100 == 2) return body;
  return failure("status ", status, ' ', Trim(std::string_view(body).substr(0, 300)));
}

}  // namespace stallmeter::internal
