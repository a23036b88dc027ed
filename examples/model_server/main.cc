// A model server, instrumented: HTTP, a bounded queue, a dynamic batcher and an OpenCL kernel.
//
//   POST /infer                 answers any body with one token
//   POST /generate?tokens=N     streams N tokens, one a line
//
// Both take ?timeout_ms=T, and the headers traceparent and X-Request-Id.

#include <civetweb.h>
#include <stallmeter/request.h>
#include <stallmeter/server.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <cstring>
#include <iostream>
#include <string>

#include "batcher.h"
#include "model.h"

namespace {

using stallmeter::Outcome;

constexpr std::size_t kMaxBodyBytes = 1 << 20;
constexpr unsigned kMaxTokens = 4096;
constexpr unsigned kMaxTimeoutMillis = 60'000;
constexpr std::size_t kSpareThreads = 32;  // To turn requests away while the queue is full.

struct Service {
  const stallmeter::ModelMetrics& metrics;
  Batcher& batcher;
};

std::string_view Header(mg_connection* connection, const char* name) {
  const char* const value = mg_get_header(connection, name);
  return value == nullptr ? "" : value;
}

// From "00-<32 hex digits>-<parent id>-<flags>". Empty if there is none that is valid.
std::string_view TraceId(std::string_view traceparent) {
  if (traceparent.size() < 55 || traceparent[2] != '-' || traceparent[35] != '-') return {};
  const std::string_view id = traceparent.substr(3, 32);
  const bool valid = id.find_first_not_of("0123456789abcdef") == std::string_view::npos &&
                     id.find_first_not_of('0') != std::string_view::npos;
  return valid ? id : std::string_view();
}

// Nothing unless the parameter is absent, or a whole number up to `most`.
std::optional<unsigned> Parameter(mg_connection* connection, const char* name, unsigned absent,
                                  unsigned most) {
  const char* const query = mg_get_request_info(connection)->query_string;
  char text[16];
  const int size =
      query == nullptr ? -1 : mg_get_var(query, std::strlen(query), name, text, sizeof text);
  if (size == -1) return absent;
  if (size <= 0) return std::nullopt;
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text, text + size, number);
  if (error != std::errc() || end != text + size || number > most) return std::nullopt;
  return number;
}

// civetweb's own functions for this call gmtime, which is not thread-safe. False if the client has
// gone.
bool Send(mg_connection* connection, int status, const std::string& headers,
          const std::string& body = "") {
  return mg_printf(connection, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\n%s\r\n\r\n%s", status,
                   mg_get_response_code_text(connection, status), headers.c_str(),
                   body.c_str()) > 0;
}

// Answers one HTTP request. Each of its steps returns how the request ended.
class Exchange {
 public:
  Exchange(mg_connection* connection, Batcher& batcher, stallmeter::Request request)
      : connection_(connection), batcher_(batcher), request_(std::move(request)) {}

  Outcome Answer() {
    const bool streams = std::strcmp(mg_get_request_info(connection_)->local_uri, "/generate") == 0;
    std::string body;
    char part[4096];
    for (int size = 0; (size = mg_read(connection_, part, sizeof part)) != 0;) {
      if (size < 0) return Outcome::kCancelled;
      request_.AddInputBytes(size);
      body.append(part, size);
      if (body.size() > kMaxBodyBytes)
        return Reply(413, "the body is over 1 MiB\n", Outcome::kError);
    }
    const auto tokens = streams ? Parameter(connection_, "tokens", 16, kMaxTokens) : 1;
    if (!tokens || *tokens == 0) return Reply(400, "tokens is from 1 to 4096\n", Outcome::kError);
    const auto timeout = Parameter(connection_, "timeout_ms", kMaxTimeoutMillis, kMaxTimeoutMillis);
    if (!timeout) return Reply(400, "timeout_ms is from 0 to 60000\n", Outcome::kError);
    deadline_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(*timeout);

    const std::shared_ptr<Job> job(new Job{request_, Model::Embed(body), *tokens});
    if (!batcher_.Admit(job)) return Reply(503, "the queue is full\n", Outcome::kRejected);
    Outcome outcome = Outcome::kError;
    try {
      outcome = streams ? Stream(*job, *tokens) : Infer(*job);
    } catch (const std::runtime_error& error) {
      if (!streams) Reply(500, error.what(), outcome);
    }
    batcher_.Leave(*job);
    return outcome;
  }

 private:
  Outcome Infer(Job& job) {
    const std::optional<int> token = batcher_.AwaitToken(job, 0, deadline_);
    if (!token) return Reply(504, "timed out\n", Outcome::kTimeout);
    return Reply(200, std::to_string(*token) + '\n', Outcome::kOk);
  }

  Outcome Stream(Job& job, unsigned tokens) {
    // A stream that is cut short closes without its last chunk, so that the client can tell.
    mg_disable_connection_keep_alive(connection_);
    Send(connection_, 200, "Transfer-Encoding: chunked\r\nConnection: close");
    for (unsigned i = 0; i < tokens; ++i) {
      const std::optional<int> token = batcher_.AwaitToken(job, i, deadline_);
      if (!token) return Outcome::kTimeout;
      const std::string line = std::to_string(*token) + '\n';
      if (mg_send_chunk(connection_, line.data(), line.size()) <= 0) return Outcome::kCancelled;
      request_.AddOutput();
      request_.AddOutputBytes(line.size());
    }
    mg_send_chunk(connection_, "", 0);
    return Outcome::kOk;
  }

  Outcome Reply(int status, const std::string& body, Outcome outcome) {
    const std::string length = "Content-Length: " + std::to_string(body.size());
    if (!Send(connection_, status, length, body)) return Outcome::kCancelled;
    request_.AddOutputBytes(body.size());
    return outcome;
  }

  mg_connection* const connection_;
  Batcher& batcher_;
  const stallmeter::Request request_;
  Batcher::Deadline deadline_;
};

int Handle(mg_connection* connection, void* data) {
  const Service& service = *static_cast<Service*>(data);
  if (std::strcmp(mg_get_request_info(connection)->request_method, "POST") != 0) {
    Send(connection, 405, "Allow: POST\r\nContent-Length: 0");
    return 1;
  }
  const stallmeter::Request request = service.metrics.Receive(
      Header(connection, "X-Request-Id"), TraceId(Header(connection, "traceparent")));
  request.Finish(Exchange(connection, service.batcher, request).Answer());
  return 1;
}

struct Settings {
  std::string address = "127.0.0.1";
  int port = 8080;
  int layers = 16;
  Batcher::Options batching;
};

void Serve(const Settings& settings) {
  // Before any thread starts, so that only sigwait takes them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  const auto exporter = stallmeter::Server::Start();
  if (!exporter.ok()) throw std::runtime_error(exporter.status().message());
  const stallmeter::ModelMetrics metrics("toy", "1");
  Model model(settings.batching.max_batch, settings.layers);
  Batcher batcher(settings.batching, model, metrics);
  Service service = {metrics, batcher};

  const std::string listen = settings.address + ':' + std::to_string(settings.port);
  const std::string threads = std::to_string(settings.batching.max_jobs + kSpareThreads);
  const char* options[] = {"listening_ports",
                           listen.c_str(),
                           "num_threads",
                           threads.c_str(),
                           "enable_keep_alive",
                           "yes",
                           "tcp_nodelay",
                           "1",
                           nullptr};
  const std::unique_ptr<mg_context, void (*)(mg_context*)> http(mg_start(nullptr, nullptr, options),
                                                                mg_stop);
  if (http == nullptr) throw std::runtime_error("cannot listen on " + listen);
  mg_set_request_handler(http.get(), "/infer$", Handle, &service);
  mg_set_request_handler(http.get(), "/generate$", Handle, &service);
  mg_server_port bound = {};
  mg_get_server_ports(http.get(), 1, &bound);

  std::cout << "metrics: " << exporter->url() << "/metrics\n"
            << "inference: http://" << settings.address << ':' << bound.port << "/infer"
            << std::endl;
  int signal = 0;
  sigwait(&stop_signals, &signal);
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("An instrumented model server. STALLMETER_LISTEN sets where its metrics are.");
  app.option_defaults()->always_capture_default();
  app.add_option("--address", settings.address, "Where to take requests")->check(CLI::ValidIPV4);
  app.add_option("--port", settings.port, "0 picks a free port")->check(CLI::Range(0, 65535));
  app.add_option("--layers", settings.layers, "The model's depth")->check(CLI::Range(1, 100'000));
  app.add_option("--max-batch", settings.batching.max_batch, "The most requests in a batch")
      ->check(CLI::Range(1, 1024));
  app.add_option("--max-jobs", settings.batching.max_jobs, "Requests beyond these are rejected")
      ->check(CLI::Range(1, 1024));
  app.add_option("--batch-wait-ms", settings.batching.batch_wait_ms, "How long a batch may fill")
      ->check(CLI::Range(0, 60'000));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  Serve(settings);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "model_server: " << error.what() << '\n';
  return 1;
}
