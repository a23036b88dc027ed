// Text 0.0.4 and OpenMetrics 1.0, which differ only in the places that ask `open_metrics_`.

#include "base/text.h"

#include <algorithm>

#include "exposition/encoders.h"
#include "store/definition.h"

namespace stallmeter::internal {
namespace {

bool SumIsCounter(const Sample& sample) {
  const Buckets* const buckets = sample.distribution->buckets;
  return sample.value >= 0 &&
         (buckets == nullptr || buckets->bounds.empty() || buckets->bounds[0] >= 0);
}

class TextEncoder {
 public:
  TextEncoder(Output& out, bool open_metrics) : out_(out), open_metrics_(open_metrics) {}

  void Write(const Snapshot& snapshot) {
    for (const FamilySnapshot& family : snapshot.families()) {
      WriteHeader(family);
      for (const Sample& sample : family.samples) {
        if (sample.distribution == nullptr) {
          WriteLine(family.name, "", sample.labels->text(), sample.value);
        } else {
          WriteDistribution(family.name, sample);
        }
      }
    }
    if (open_metrics_) out_.Write("# EOF\n");
  }

 private:
  void WriteHeader(const FamilySnapshot& family) {
    std::string_view name = family.name;
    std::string_view type = TypeName(family.type);
    if (open_metrics_) {
      constexpr std::string_view kTotal = "_total";
      if (family.type == MetricType::kCounter && name.ends_with(kTotal) && name != kTotal) {
        name.remove_suffix(kTotal.size());
      } else if (family.type == MetricType::kCounter || family.type == MetricType::kUntyped) {
        type = "unknown";  // As a counter, its samples would have to be renamed.
      }
    }
    char* out = out_.Reserve(2 * (name.size() + family.help.size()) + 32);
    if (!family.help.empty()) {
      out = Output::Copy(out, "# HELP ", name, " ");
      out = WriteEscaped(out, family.help, open_metrics_ ? Quotes::kEscape : Quotes::kKeep);
      *out++ = '\n';
    }
    out_.Commit(Output::Copy(out, "# TYPE ", name, " ", type, "\n"));
  }

  void WriteLine(std::string_view name, std::string_view suffix, std::string_view labels,
                 double value) {
    char* out = out_.Reserve(name.size() + suffix.size() + labels.size() + kMaxNumberBytes + 4);
    out = Output::Copy(out, name, suffix);
    if (!labels.empty()) out = Output::Copy(out, "{", labels, "}");
    *out++ = ' ';
    out = WriteNumber(out, value);
    *out++ = '\n';
    out_.Commit(out);
  }

  void WriteDistribution(std::string_view name, const Sample& sample) {
    const Distribution& distribution = *sample.distribution;
    const std::string_view labels = sample.labels->text();
    const std::string_view comma = labels.empty() ? "" : ",";
    for (const auto& [quantile, value] : distribution.quantiles) {
      WriteLine(name, "", Cat(labels, comma, "quantile=\"", BoundText(quantile), '"'), value);
    }
    if (distribution.buckets != nullptr) {
      WriteBuckets(scratch_.assign(name).append("_bucket{").append(labels).append(comma),
                   distribution);
    }
    if (open_metrics_ && !SumIsCounter(sample)) return;
    WriteLine(name, "_sum", labels, sample.value);
    WriteLine(name, "_count", labels, static_cast<double>(distribution.count()));
  }

  void WriteBuckets(std::string_view prefix, const Distribution& distribution) {
    const bool exemplars = open_metrics_ && !distribution.exemplars.empty();
    for (std::size_t i = 0; i < distribution.cumulative.size(); ++i) {
      const std::string& bound = distribution.buckets->line_ends[i];
      char* out = out_.Reserve(prefix.size() + bound.size() + kMaxNumberBytes);
      out = Output::Copy(out, prefix, bound);
      out = std::to_chars(out, out + kMaxNumberBytes, distribution.cumulative[i]).ptr;
      if (exemplars && distribution.exemplars[i]) {
        out_.Commit(out);
        WriteExemplar(*distribution.exemplars[i]);
        out = out_.Reserve(1);
      }
      *out++ = '\n';
      out_.Commit(out);
    }
  }

  void WriteExemplar(const StoredExemplar& exemplar) {
    const double seconds = ToSeconds(Nanos(exemplar.unix_nanos));
    out_.Write(
        Cat(" # {", LabelSet(LabelsOf(exemplar), {}).text(), "} ", exemplar.value, ' ', seconds));
  }

  Output& out_;
  const bool open_metrics_;
  std::string scratch_;
};

}  // namespace

void EncodeText(const Snapshot& snapshot, Output& out) {
  TextEncoder(out, /*open_metrics=*/false).Write(snapshot);
}

void EncodeOpenMetrics(const Snapshot& snapshot, Output& out) {
  TextEncoder(out, /*open_metrics=*/true).Write(snapshot);
}

bool FitsOpenMetrics(const Snapshot& snapshot) {
  return std::all_of(
      snapshot.families().begin(), snapshot.families().end(), [](const auto& family) {
        return OwnLabel(family.type).empty() ||
               std::all_of(family.samples.begin(), family.samples.end(), SumIsCounter);
      });
}

}  // namespace stallmeter::internal
