#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "base/text.h"
#include "stallmeter/iterator.h"
#include "stallmeter/log.h"
#include "stallmeter/metrics.h"
#include "stallmeter/server.h"
#include "store/log_parser.h"
#include "store/store_file.h"

namespace stallmeter::internal {
namespace {

std::string HealthySlot() {
  const auto file = *StoreFile::Anonymous();
  const Registry registry({Config(), file->path(), StoreAccess::kReadWrite, nullptr});
  const IteratorMetrics iterator("train", "CPU", registry);
  iterator.RecordStart().RecordStop(1);
  HistogramFamily("h", "Help.", {"a"}, {-1, 1}, registry).With({"b"}).Observe(0.5, {"trace", "id"});
  GaugeFamily("g", "Help.", {}, registry).With().Set(1);
  std::string slot(kGranule, '\0');
  if (pread(file->descriptor(), slot.data(), slot.size(), SlotOffset(0)) < 0) std::abort();
  slot.resize(SlotView{slot.data()}.header().used);
  return slot;
}

// A live, healthy slot, and beside it one that the fuzzer damages.
class Store {
 public:
  Store() {
    SetLogSink([](std::string_view) {});
    Write(0, healthy_);
    for (const int slot : {0, 1}) StoreFile::TryLock(locks_, LockedByte(slot, SlotLock::kAlive));
  }

  // The input is a list of edits: two bytes of offset, and the byte to put there.
  void Try(const std::uint8_t* data, std::size_t size) {
    std::string slot = healthy_;
    for (; size >= 3; data += 3, size -= 3) slot[(data[0] << 8 | data[1]) % slot.size()] = data[2];
    Write(1, std::string(sizeof(SlotHeader), '\0'));  // Makes the reader forget the last input.
    Scrape("", reader_);
    Write(1, slot);
    for (const char* accept : {"text/plain", "application/openmetrics-text"}) {
      const std::string body = Scrape(accept, reader_).body;
      if (!IsUtf8(body) || body.find("\nh_bucket{a=\"b\",le=\"+Inf\"}") == std::string::npos)
        std::abort();
    }
    Scrape("application/vnd.google.protobuf", reader_);
  }

 private:
  void Write(int slot, const std::string& bytes) const {
    if (pwrite(file_->descriptor(), bytes.data(), bytes.size(), SlotOffset(slot)) < 0) std::abort();
  }

  const std::string healthy_ = HealthySlot();
  const std::shared_ptr<StoreFile> file_ = *StoreFile::Anonymous();
  const int locks_ = file_->OpenAgain();
  const Registry reader_{{Config(), file_->path(), StoreAccess::kReadOnly, nullptr}};
};

}  // namespace
}  // namespace stallmeter::internal

// Whatever one slot holds, the scrape is valid text and has the other slot's series.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static auto* const store = new stallmeter::internal::Store;
  store->Try(data, size);
  return 0;
}
