#include "server/routes.h"

#include <algorithm>

#include "diagnosis/monitor.h"
#include "exposition/exposition.h"
#include "server/bearer_token.h"
#include "server/page.h"

namespace stallmeter::internal {
namespace {

void ServeMetrics(RegistryState& registry, HttpExchange& exchange) {
  const Exposition exposition(registry, exchange.header("Accept"));
  exchange.Stream(exposition.content_type(), [&](const Sink& sink) { exposition.WriteTo(sink); });
}

void ServeHealth(RegistryState& /*registry*/, HttpExchange& exchange) {
  exchange.ReplyText(200, "ok");
}

void ServeDiagnosis(RegistryState& registry, HttpExchange& exchange) {
  const std::string json = registry.Attachment<Monitor>().Recent()->ToJson();
  exchange.Stream("application/json", [&](const Sink& sink) { sink(json); });
}

void ServePage(RegistryState& /*registry*/, HttpExchange& exchange) {
  exchange.AddHeader("Content-Security-Policy",
                     "default-src 'none'; connect-src 'self'; img-src data:; "
                     "script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
                     "require-trusted-types-for 'script'");
  exchange.Reply(200, "text/html; charset=utf-8", kPage);
}

struct Path {
  std::string_view path;
  void (*serve)(RegistryState&, HttpExchange&);
};

constexpr Path kPaths[] = {
    {"/metrics", ServeMetrics},
    {"/diagnosis", ServeDiagnosis},
    {"/", ServePage},
    {"/healthz", ServeHealth},
};

// Replies itself if not. The file is read each time, so that a rotated token holds at once.
bool IsAuthorized(RegistryState& registry, HttpExchange& exchange) {
  const std::string token_file = registry.config().Get()->server.bearer_token_file;
  if (token_file.empty() || exchange.path() == "/healthz") return true;
  const auto token = ReadBearerToken(token_file);
  if (!token.ok()) {
    registry.Drop(DropReason::kMisuse, "server.bearer_token_file", token.status().message());
    exchange.ReplyText(500, "the server cannot read its bearer token");
    return false;
  }
  if (CarriesToken(exchange.header("Authorization"), *token)) return true;
  exchange.AddHeader("WWW-Authenticate", "Bearer");
  exchange.ReplyText(401, "a bearer token is needed");
  return false;
}

}  // namespace

void Route(RegistryState& registry, HttpExchange& exchange) {
  if (!IsAuthorized(registry, exchange)) return;
  const Path* const found = std::find_if(std::begin(kPaths), std::end(kPaths),
                                         [&](const Path& p) { return p.path == exchange.path(); });
  if (found == std::end(kPaths)) return exchange.ReplyText(404, "not found; try /metrics");
  if (exchange.method() == "GET" || exchange.method() == "HEAD")
    return found->serve(registry, exchange);
  exchange.AddHeader("Allow", "GET, HEAD");
  exchange.ReplyText(405, "only GET and HEAD are allowed");
}

}  // namespace stallmeter::internal
