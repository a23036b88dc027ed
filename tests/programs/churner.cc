// usage: churner SECONDS
// Uses every instrument from short-lived threads and processes, with labels that never repeat. It
// prints its URL and, when the time is up, how many rounds it made; then it waits for end of input.

#include <stallmeter/stallmeter.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <iostream>
#include <thread>

namespace {

constexpr int kRoundsPerBurst = 50;

void Burst(long serial) {
  const std::string unique = std::to_string(serial);
  const stallmeter::IteratorMetrics iterator("churn");
  const stallmeter::ModelMetrics model("model-" + unique);
  const stallmeter::DeviceOpMetrics device("step", "gpu:0");
  const stallmeter::PhaseMetrics phases("op", {"first", "second"});
  const stallmeter::PipelineMetrics pipeline("churn");
  const stallmeter::PipelineOp op = pipeline.AddOp("Read", {{}, 1, 4, [] { return 2; }});
  const stallmeter::CounterFamily rounds("rounds_total", "Rounds.", {"serial"});
  for (int round = 0; round < kRoundsPerBurst; ++round) {
    auto call = iterator.RecordStart();
    const stallmeter::Request request = model.Receive(unique);
    const stallmeter::RequestScope scope(request);
    auto laps = phases.Start();
    request.Start();
    device.TimeBlocking().Stop();
    laps.Lap();
    op.StartWork().Finish();
    rounds.With({unique}).Increment();
    request.Finish();
    call.RecordStop(1);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const auto server = stallmeter::Server::Start();
  if (argc != 2 || !server.ok()) return 2;
  std::cout << server->url() << std::endl;

  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::stoi(argv[1]));
  std::atomic<long> bursts = 0;
  {
    const std::jthread threads([&] {
      while (std::chrono::steady_clock::now() < end) {
        const std::jthread first(Burst, bursts++);
        const std::jthread second(Burst, bursts++);
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    });
    while (std::chrono::steady_clock::now() < end) {
      const long serial = bursts++;
      if (fork() == 0) {
        alarm(60);
        Burst(serial);
        _exit(0);
      }
      int status = -1;
      if (wait(&status) < 0 || status != 0) std::abort();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }
  std::cout << bursts * kRoundsPerBurst << std::endl;
  std::cin.ignore();
}
