#include <isa-l/crc.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <thread>

#include "commands.h"
#include "demo/file_pipeline.h"
#include "serving.h"
#include "stallmeter/device.h"
#include "stallmeter/diagnosis.h"
#include "stallmeter/iterator.h"
#include "stallmeter/phases.h"

namespace stallmeter::command {
namespace {

using demo::Batch;
using demo::Stage;

// The training loop. Its "device" is a checksum on the CPU.
class Trainer {
 public:
  explicit Trainer(const DemoOptions& options)
      : pace_(options.slow),
        epochs_(options.epochs),
        pipeline_({options.folder, options.epochs, options.workers, pace_}) {}
  ~Trainer() { pipeline_.Stop(); }
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

 private:
  void Run() {
    const Training training;
    for (std::int64_t epoch = 0; epoch != epochs_;) {
      IteratorCall call = iterator_.RecordStart();
      const std::optional<Batch> batch = pipeline_.GetNext();
      if (!batch) return call.RecordEnd();
      if (batch->kind == Batch::Kind::kFailure) continue;  // Dropping the call counts the error.
      if (batch->kind == Batch::Kind::kEndOfEpoch) {
        call.RecordEnd();
        ++epoch;
        continue;
      }
      call.RecordStop(batch->file_bytes);
      Step(*batch);
    }
  }

  void Step(const Batch& batch) {
    const OpWork work = pipeline_.consumer().StartWork();
    PhaseRun laps = step_.Start();
    pace_.Run(Stage::kHost, batch.chunks, [&] { staged_ = batch.data; });
    laps.Lap();
    DeviceTimer timer = checksum_.TimeBlocking();
    pace_.Run(Stage::kDevice, batch.chunks,
              [&] { crc_ = crc32_gzip_refl(crc_, staged_.data(), staged_.size()); });
    timer.Stop();
    laps.Lap();
  }

  const demo::Pace pace_;
  const std::optional<int> epochs_;
  const IteratorMetrics iterator_{"demo"};
  const PhaseMetrics step_{"step", {"prepare", "compute"}};
  const DeviceOpMetrics checksum_{"checksum", "CPU"};
  std::vector<std::uint8_t> staged_;
  std::uint32_t crc_ = 0;
  demo::FilePipeline pipeline_;
  const std::jthread thread_{[this] { Run(); }};
};

}  // namespace

int Demo(const ServingOptions& serving, const DemoOptions& options) {
  const Signals signals;
  std::error_code error;
  const std::filesystem::directory_iterator readable(options.folder, error);
  if (error) return Fail(Status::Error(options.folder + ": " + error.message()));
  if (const Status loaded = LoadConfig(serving, Registry::Default()); !loaded.ok()) {
    return Fail(loaded);
  }
  // Before the endpoint, so that the first scrape has every series.
  const Trainer trainer(options);
  const auto server = StartServing({.config = "", .listen = serving.listen}, Registry::Default());
  if (!server.ok()) return Fail(server.status());
  std::cout << "Reading " << std::filesystem::canonical(options.folder, error)
            << ". Open that address to see what limits it. Metrics are at /metrics; Ctrl-C stops."
            << std::endl;
  signals.Wait(options.duration);
  return EXIT_SUCCESS;
}

}  // namespace stallmeter::command
