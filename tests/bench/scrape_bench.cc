#include <netinet/in.h>
#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <stallmeter/metrics.h>
#include <stallmeter/server.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <latch>
#include <optional>
#include <random>
#include <thread>

#include "bench/table.h"

namespace stallmeter::bench {
namespace {

constexpr int kSamplesPerHistogram = 31;
constexpr char kText[] = "text/plain";
constexpr char kOpenMetrics[] = "application/openmetrics-text";
constexpr char kProtobuf[] = "application/vnd.google.protobuf";

struct Shape {
  int counter_samples = 0;
  int histogram_samples = 0;
  int series_per_family = 100;
  int label_padding = 0;
  int writers = 4;
};

// The same series and values in both libraries.
class Scene {
 public:
  explicit Scene(const Shape& shape) : shape_(shape) {
    std::latch all_alive(
        shape.writers);  // Or a later thread would take over an earlier one's cells.
    std::vector<std::jthread> writers(shape.writers);
    for (int seed = 0; seed < shape.writers; ++seed) {
      writers[seed] = std::jthread([&, seed] {
        Fill(seed);
        all_alive.arrive_and_wait();
      });
    }
  }

  std::size_t OurBody(const char* accept) const { return Scrape(accept, ours_).body.size(); }
  std::size_t PeerBody() const {
    return prometheus::TextSerializer().Serialize(peer_->Collect()).size();
  }

  int OurPort() {
    if (!server_) server_ = *Server::Start({"127.0.0.1:0"}, ours_);
    return server_->port();
  }
  int PeerPort() {
    if (!exposer_) exposer_.emplace("127.0.0.1:0").RegisterCollectable(peer_);
    return exposer_->GetListeningPorts().at(0);
  }

 private:
  void Fill(int seed) {
    std::mt19937 random(seed);
    const int counters = shape_.counter_samples;
    for (int i = 0; i < counters + shape_.histogram_samples / kSamplesPerHistogram; ++i) {
      const std::string name = "app_metric_" + std::to_string(i / shape_.series_per_family);
      const std::string model =
          std::string(shape_.label_padding, '-') + "model-" + std::to_string(i);
      const prometheus::Labels labels = {{"model", model}, {"device", "gpu:0"}};
      if (i < counters) {
        const auto amount = static_cast<double>(random() % 1'000'000);
        CounterFamily(name + "_total", "Help.", {"model", "device"}, ours_)
            .With({model, "gpu:0"})
            .Increment(amount);
        prometheus::BuildCounter()
            .Name(name + "_total")
            .Help("Help.")
            .Register(*peer_)
            .Add(labels)
            .Increment(amount);
        continue;
      }
      const Histogram ours = HistogramFamily(name + "_seconds", "Help.", {"model", "device"}, ours_)
                                 .With({model, "gpu:0"});
      auto& peer = prometheus::BuildHistogram()
                       .Name(name + "_seconds")
                       .Help("Help.")
                       .Register(*peer_)
                       .Add(labels, Bounds());
      for (int n = 0; n < 100; ++n) {
        const double seconds = std::lognormal_distribution(-3.0 - i % 7, 1.0)(random);
        ours.Observe(seconds);
        peer.Observe(seconds);
      }
    }
  }

  const Shape shape_;
  const Registry ours_;
  const std::shared_ptr<prometheus::Registry> peer_ = std::make_shared<prometheus::Registry>();
  std::optional<Server> server_;
  std::optional<prometheus::Exposer> exposer_;
};

using LazyScene = std::function<Scene&()>;

LazyScene Lazy(const Shape& shape) {
  return [shape, scene = std::make_shared<Scene*>()]() -> Scene& {
    if (*scene == nullptr) *scene = new Scene(shape);
    return **scene;
  };
}

// The size of the whole response.
std::size_t GetWithGzip(int port, const std::string& accept) {
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const std::string request =
      "GET /metrics HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
      "Accept-Encoding: gzip\r\nAccept: " +
      accept + "\r\n\r\n";
  std::size_t size = 0;
  if (connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      write(connection, request.data(), request.size()) > 0) {
    char buffer[1 << 16];
    for (ssize_t got = 0; (got = read(connection, buffer, sizeof buffer)) > 0;) size += got;
  }
  close(connection);
  return size;
}

Body Timed(const LazyScene& lazy, const std::function<std::size_t(Scene&)>& scrape) {
  return [=](benchmark::State& state) {
    Scene& scene = lazy();
    const std::size_t first = scrape(scene);
    for ([[maybe_unused]] auto _ : state) {
      if (first < 1000 || scrape(scene) < first * 9 / 10) std::abort();
    }
  };
}

Row InProcess(const std::string& work, const LazyScene& scene, const char* accept,
              double target = 0) {
  return {"Scrape: " + work, 1, target, Timed(scene, [=](Scene& s) { return s.OurBody(accept); }),
          Timed(scene, &Scene::PeerBody)};
}

Row OverHttp(const std::string& work, const LazyScene& scene, const char* accept,
             double target = 0) {
  return {"HTTP with gzip: " + work, 1, target,
          Timed(scene, [=](Scene& s) { return GetWithGzip(s.OurPort(), accept); }),
          Timed(scene, [](Scene& s) { return GetWithGzip(s.PeerPort(), kText); })};
}

// The instruments' own mix: nine samples in ten belong to histograms.
const LazyScene kUsual = Lazy({10'000, 90'000});
const LazyScene kHuge = Lazy({100'000, 900'000});
const LazyScene kSmall = Lazy({100, 900});

const bool kAdded = AddRows({
    InProcess("100,000 samples, text", kUsual, kText, 15),
    InProcess("100,000 samples, OpenMetrics", kUsual, kOpenMetrics, 15),
    InProcess("100,000 samples, protobuf", kUsual, kProtobuf, 15),
    InProcess("1,000 samples", kSmall, kText),
    InProcess("10,000 samples", Lazy({1'000, 9'000}), kText),
    InProcess("1,000,000 samples", kHuge, kText),
    InProcess("100,000 counters", Lazy({100'000, 0}), kText),
    InProcess("100,000 samples, labels of 200 bytes", Lazy({10'000, 90'000, 100, 190}), kText),
    InProcess("100,000 samples written by 64 threads", Lazy({10'000, 90'000, 100, 0, 64}), kText),
    InProcess("5,000 families of one counter", Lazy({5'000, 0, 1}), kText),
    OverHttp("100,000 samples, text", kUsual, kText, 12),
    OverHttp("100,000 samples, OpenMetrics", kUsual, kOpenMetrics, 12),
    OverHttp("100,000 samples, protobuf", kUsual, kProtobuf, 12),
    OverHttp("1,000 samples", kSmall, kText),
    OverHttp("1,000,000 samples", kHuge, kText),
});

}  // namespace
}  // namespace stallmeter::bench
