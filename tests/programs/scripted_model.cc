// A streaming model on a GPU, played on a manual clock so that every figure is known beforehand.
// It plays its script at the start and again for each line of input.

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "stallmeter/device_backend.h"
#include "stallmeter/stallmeter.h"

namespace {

using namespace std::chrono_literals;

class FinishedKernel : public stallmeter::DeviceWork {
 public:
  explicit FinishedKernel(const stallmeter::DeviceTimes& times) : times_(times) {}

  std::optional<stallmeter::DeviceResult> Poll() noexcept override {
    return stallmeter::DeviceResult{stallmeter::Outcome::kOk, times_};
  }

 private:
  stallmeter::DeviceTimes times_;
};

// 100 batches of 3 requests, padded to 4. Each queues for 40 ms, runs for 100 ms on the device and
// streams for 20 ms. Of every ten, one fails and one takes 2 s longer.
void Play(const stallmeter::ModelMetrics& model, const stallmeter::DeviceOpMetrics& forward,
          stallmeter::ManualClock& clock) {
  for (int round = 0; round < 100; ++round) {
    const auto requests = {model.Receive(), model.Receive(), model.Receive()};
    clock.Advance(40ms);
    const stallmeter::Request batch = model.StartBatch(requests, 4);
    const stallmeter::RequestScope scope(batch);
    const stallmeter::DeviceTimes times = {clock.now(), clock.now() + 100ms};
    clock.Advance(100ms);
    stallmeter::DeviceBackend::Track(forward, std::make_unique<FinishedKernel>(times)).Wait();
    batch.AddOutput();
    clock.Advance(20ms);
    batch.AddOutput();
    if (round % 10 == 1) clock.Advance(2s);
    batch.Finish(round % 10 == 0 ? stallmeter::Outcome::kError : stallmeter::Outcome::kOk);
  }
}

}  // namespace

int main() {
  const auto clock = std::make_shared<stallmeter::ManualClock>();
  stallmeter::RegistryOptions options;
  options.clock = clock;
  const stallmeter::Registry registry(options);
  const stallmeter::ModelMetrics model("resnet50", "2", registry);
  const stallmeter::DeviceOpMetrics forward("forward", "GPU:0", registry);
  stallmeter::DeviceBackend::Identify(forward, "Scripted GPU",
                                      "GPU-00000000-0000-0000-0000-000000000002");
  Play(model, forward, *clock);

  const auto server = stallmeter::Server::Start({"127.0.0.1:0"}, registry);
  if (!server.ok()) {
    std::cerr << server.status().message() << '\n';
    return EXIT_FAILURE;
  }
  std::cout << server->url() << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    Play(model, forward, *clock);
    std::cout << "played" << std::endl;
  }
  return EXIT_SUCCESS;
}
