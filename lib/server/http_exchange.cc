#include "server/http_exchange.h"

#include <absl/strings/str_cat.h>
#include <civetweb.h>

#include <chrono>
#include <stdexcept>

#include "base/text.h"
#include "exposition/gzip.h"
#include "exposition/negotiation.h"

namespace stallmeter::internal {
namespace {

// civetweb's timeout starts again with each byte, so a slow reader could keep a worker for good.
constexpr auto kLongestSending = std::chrono::seconds(8);

std::string_view OrEmpty(const char* text) { return text == nullptr ? "" : text; }

}  // namespace

std::string_view HttpExchange::method() const {
  return OrEmpty(mg_get_request_info(connection_)->request_method);
}

std::string_view HttpExchange::path() const {
  return OrEmpty(mg_get_request_info(connection_)->local_uri);
}

std::string_view HttpExchange::header(const char* name) const {
  return OrEmpty(mg_get_header(connection_, name));
}

void HttpExchange::AddHeader(std::string_view name, std::string_view value) {
  headers_ += Cat(name, ": ", value, "\r\n");
}

void HttpExchange::Reply(int status, std::string_view content_type, std::string_view body) {
  AddHeader("Content-Length", Cat(body.size()));
  SendHead(status, content_type);
  if (method() != "HEAD") Send(body);
  Flush();
}

void HttpExchange::ReplyText(int status, std::string_view line) {
  Reply(status, "text/plain; charset=utf-8", Cat(line, '\n'));
}

void HttpExchange::Stream(std::string_view content_type,
                          const std::function<void(const Sink&)>& write_body) {
  const bool compressed = AcceptsGzip(header("Accept-Encoding"));
  // Chunks let the client tell a body that was cut off from a whole one.
  const bool chunked = OrEmpty(mg_get_request_info(connection_)->http_version) != "1.0";
  if (compressed) AddHeader("Content-Encoding", "gzip");
  if (chunked) AddHeader("Transfer-Encoding", "chunked");
  AddHeader("Vary", "Accept, Accept-Encoding");
  SendHead(200, content_type);
  if (method() == "HEAD") return Flush();

  std::chrono::nanoseconds sending(0);
  const Sink send = [&](std::string_view piece) {
    const auto start = std::chrono::steady_clock::now();
    if (chunked) Send(absl::StrCat(absl::Hex(piece.size()), "\r\n"));
    Send(piece);
    if (chunked) Send("\r\n");
    sending += std::chrono::steady_clock::now() - start;
    if (sending > kLongestSending) throw std::runtime_error("the client is too slow");
  };
  if (compressed) {
    Gzip gzip(send);
    write_body([&](std::string_view piece) { gzip.Write(piece); });
    gzip.Finish();
  } else {
    write_body(send);
  }
  if (chunked) Send("0\r\n\r\n");
  Flush();
}

void HttpExchange::SendHead(int status, std::string_view content_type) {
  status_ = status;
  Send(Cat(
      "HTTP/1.1 ", status, ' ', mg_get_response_code_text(connection_, status),
      "\r\nContent-Type: ", content_type, "\r\n", headers_,
      "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n"));
}

// Each write wakes the client, so small pieces wait for company.
void HttpExchange::Send(std::string_view bytes) {
  constexpr std::size_t kWorthAWrite = 32 << 10;
  unsent_ += bytes;
  if (unsent_.size() >= kWorthAWrite) Flush();
}

void HttpExchange::Flush() {
  if (mg_write(connection_, unsent_.data(), unsent_.size()) != static_cast<int>(unsent_.size())) {
    throw std::runtime_error("the client has gone");
  }
  unsent_.clear();
}

}  // namespace stallmeter::internal
