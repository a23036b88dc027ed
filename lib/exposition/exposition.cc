#include "exposition/exposition.h"

#include "exposition/encoders.h"
#include "record/series_set.h"

namespace stallmeter::internal {
namespace {

Detail DetailFor(Format format) {
  if (format == Format::kText) return Detail::kClassic;
  return format == Format::kOpenMetrics ? Detail::kWithExemplars : Detail::kWithNative;
}

// Better to lose exemplars than a sum and a count.
Format FormatFor(const Accepted& accepted, const Snapshot& snapshot) {
  const bool lossy = accepted.best == Format::kOpenMetrics && !FitsOpenMetrics(snapshot);
  return lossy && accepted.text ? Format::kText : accepted.best;
}

}  // namespace

class Exposition::Meter {
 public:
  explicit Meter(RegistryState& registry) : series_(registry, {}) {}

  void Record(Nanos duration) const {
    scrapes_.Increment();
    seconds_.Add(std::max(duration, Nanos(0)));
  }

  // By Format. Growing a large string step by step would take longer than filling it.
  std::array<std::atomic<std::size_t>, 3> last_sizes = {};

 private:
  SeriesSet series_;
  const Counter scrapes_ =
      series_.Add(CounterMetric{"stallmeter_scrapes_total", "Scrapes and pushes finished."});
  const SecondsCounter seconds_ = series_.Add(
      SecondsMetric{"stallmeter_scrape_seconds_total", "Time that scrapes and pushes took."});
};

Exposition::Exposition(RegistryState& registry, std::string_view accept, Extent extent)
    : meter_(registry.Attachment<Meter>()),
      start_(ProcessClock::Now()),
      accepted_(ParseAccept(accept)),
      snapshot_(Gather(registry, DetailFor(accepted_.best), extent)),
      format_(FormatFor(accepted_, snapshot_)) {}

void Exposition::WriteTo(const Sink& sink) const {
  Output out(sink);
  if (format_ == Format::kText) EncodeText(snapshot_, out);
  if (format_ == Format::kOpenMetrics) EncodeOpenMetrics(snapshot_, out);
  if (format_ == Format::kProtobuf) EncodeProtobuf(snapshot_, out);
  out.Flush();
  meter_.Record(ProcessClock::Now() - start_);
}

std::string Exposition::ToString() const {
  std::atomic<std::size_t>& last_size = meter_.last_sizes[static_cast<int>(format_)];
  std::string body;
  body.reserve(last_size + last_size / 16);
  WriteTo([&](std::string_view piece) { body += piece; });
  last_size = body.size();
  return body;
}

}  // namespace stallmeter::internal
