#include <fstream>
#include <set>

#include "base/text.h"
#include "job/push_turns.h"
#include "stallmeter/stallmeter.h"
#include "store/definition.h"
#include "subjects/host/host.h"
#include "support/fixture.h"

namespace stallmeter {
namespace {

using namespace std::chrono_literals;
using internal::Cat;
using ReferenceTest = test::RegistryTest;

class TimedStream : public DeviceWork {
  std::optional<DeviceResult> Poll() noexcept override {
    return {{Outcome::kOk, {{0s, 1s}}, true}};
  }
};

std::string RowOf(const CollectedFamily& family) {
  std::string labels;
  for (const auto& [name, value] : family.series.at(0).labels)
    labels += Cat(labels.empty() ? "" : ", ", name);
  const std::string name = family.name.substr(std::size("stallmeter"));
  return Cat("| `", name, "` | ", internal::TypeName(family.type), " | ", labels, " | ",
             family.help, " |");
}

TEST_F(ReferenceTest, TheManualListsExactlyWhatIsExported) {
  const ModelMetrics model("model", registry);
  model.Receive().AddOutput();
  const RequestScope scope(model.StartBatch({model.Receive()}));
  const DeviceOpMetrics op("op", "gpu:0", registry);
  DeviceBackend::Identify(op, "name", "uuid");
  DeviceBackend::Track(op, std::make_unique<TimedStream>()).Wait();
  const PhaseMetrics phases("op", {"phase"}, registry);
  Pause(registry).End();
  const Training training(registry);
  registry.state().Attachment<internal::Host>().MarkInteractive();
  internal::PushTurns(registry.state()).Instance(Config());
  // The host is watched only on the real clock.
  const Registry real;
  const IteratorMetrics outer("outer", "CPU", real);
  const IteratorMetrics inner("inner", "CPU", real);
  const EpochScope epoch = outer.ScopeEpoch();
  const IteratorCall calls[] = {outer.RecordStart(), inner.RecordStart()};

  // An input-bound job, so that every diagnosis gauge has a series.
  const IteratorMetrics iterator("train", "CPU", registry);
  const PipelineMetrics pipeline("train", registry);
  const PipelineOp read = pipeline.AddOp("Read", {{}, 1, 4, {}});
  pipeline.AddOp("Consumer", {{read}, 1, 0, {}});
  for (int step = 0; step < 50; ++step) {
    IteratorCall call = iterator.RecordStart();
    clock->Advance(1s);
    read.AddWork(1s);
    pipeline.Sample();
    call.RecordStop();
    Scrape("", registry);
  }

  std::set<std::string> exported;
  for (const Registry& each : {registry, real}) {
    for (const CollectedFamily& family : Collect(each)) exported.insert(RowOf(family));
  }
  std::ifstream manual(STALLMETER_SOURCE_DIR "/docs/metrics.md");
  for (std::string line; std::getline(manual, line) && line != "## Dropped";) {
    if (!line.starts_with("| `")) continue;
    EXPECT_EQ(exported.erase(line), 1) << "not exported: " << line;
  }
  for (const std::string& row : exported) ADD_FAILURE() << "not in the manual: " << row;
}

}  // namespace
}  // namespace stallmeter
