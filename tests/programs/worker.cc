// usage: worker TALLY_FILE PLACE ROUNDS
// Records in a loop, registering series as it goes, for tests that kill it. At its place in the
// tally file it counts the rounds that it has begun, and then those that it has finished.

#include <fcntl.h>
#include <stallmeter/iterator.h>
#include <stallmeter/metrics.h>
#include <sys/mman.h>

#include <atomic>
#include <string>
#include <thread>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  void* const mapping =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
  if (mapping == MAP_FAILED) return 1;
  auto* const tally = static_cast<std::atomic<std::uint64_t>*>(mapping) + 2 * std::stoi(argv[2]);

  const stallmeter::IteratorMetrics iterator("train");
  const stallmeter::CounterFamily rounds("rounds_total", "Rounds.", {"shard"});
  const stallmeter::HistogramFamily sizes("sizes", "Sizes.", {"shard"}, {1, 10});
  for (int round = 0, last = std::stoi(argv[3]); round < last; ++round) {
    const std::string shard = std::to_string(round % 100);
    ++tally[0];
    auto call = iterator.RecordStart();
    rounds.With({shard}).Increment();
    sizes.With({shard}).Observe(round % 100, {"trace", shard});
    if (round % 16 == 15) std::this_thread::sleep_for(std::chrono::microseconds(50));
    call.RecordStop(1);
    ++tally[1];
  }
}
