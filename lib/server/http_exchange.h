#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "exposition/output.h"

struct mg_connection;

namespace stallmeter::internal {

// One request, and the means to answer it once. A HEAD request gets the headers alone.
class HttpExchange {
 public:
  explicit HttpExchange(mg_connection* connection) : connection_(connection) {}

  std::string_view method() const;
  std::string_view path() const;
  // Empty if there is none.
  std::string_view header(const char* name) const;

  // Adds to the reply. Never with text from the request.
  void AddHeader(std::string_view name, std::string_view value);
  void Reply(int status, std::string_view content_type, std::string_view body);
  void ReplyText(int status, std::string_view line);
  // Status 200, with a body that is sent as it is made, through gzip if the client takes it.
  void Stream(std::string_view content_type, const std::function<void(const Sink&)>& write_body);

  // 0 until a reply has begun.
  int status() const { return status_; }

 private:
  void SendHead(int status, std::string_view content_type);
  void Send(std::string_view bytes);
  void Flush();

  mg_connection* const connection_;
  std::string headers_;
  std::string unsent_;
  int status_ = 0;
};

}  // namespace stallmeter::internal
