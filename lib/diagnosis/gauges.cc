#include "diagnosis/gauges.h"

#include "base/text.h"

namespace stallmeter::internal {
namespace {

constexpr int kVerdicts = static_cast<int>(Verdict::kOk) + 1;
constexpr std::string_view kPipelinePrefix = "pipeline/";

FamilySnapshot Gauge(const char* name, const char* help) {
  return {name, help, MetricType::kGauge, {}};
}

}  // namespace

DiagnosisGauges::DiagnosisGauges(const Diagnosis& diagnosis, Labels common_labels,
                                 const DiagnosisGauges* earlier)
    : common_labels_(std::move(common_labels)) {
  if (earlier != nullptr && earlier->common_labels_ != common_labels_) earlier = nullptr;
  auto verdicts = Gauge("stallmeter_verdict", "1 for what limits a subject, and 0 for the rest.");
  auto stragglers =
      Gauge("stallmeter_straggler", "1 if the other ranks wait for this one's input.");
  auto waits = Gauge("stallmeter_input_wait_ratio",
                     "Share of the diagnosis window spent waiting for an iterator.");
  auto slow_ops = Gauge("stallmeter_slow_op", "1 for the op that an input-bound job waits for.");

  subjects_.reserve(diagnosis.findings.size());
  verdicts.samples.reserve(kVerdicts * diagnosis.findings.size());
  for (const Finding& finding : diagnosis.findings) {
    const std::string_view subject = finding.subject;
    const auto [entry, is_new] = subjects_.try_emplace(Key(subject, finding.rank));
    if (!is_new) continue;  // The model "a/b", and version "b" of the model "a".
    const std::vector<LabelSet>& labels =
        *(entry->second = LabelsFor(entry->first, finding, earlier));
    for (int i = 0; i < kVerdicts; ++i) {
      verdicts.samples.push_back({&labels[i], i == static_cast<int>(finding.verdict) ? 1.0 : 0.0});
    }
    if (subject.starts_with("iterator/")) {
      stragglers.samples.push_back({&labels.back(), finding.straggler ? 1.0 : 0.0});
    }
    if (finding.input_wait) waits.samples.push_back({&labels.back(), *finding.input_wait});
    if (subject.starts_with(kPipelinePrefix) && finding.verdict == Verdict::kInputBound &&
        finding.slow_op_id) {
      slow_ops_.push_back(MakeLabels(finding, {{"pipeline", subject.substr(kPipelinePrefix.size())},
                                               {"op_id", Cat(*finding.slow_op_id)},
                                               {"op_type", finding.slow_op_type}}));
      slow_ops.samples.push_back({&slow_ops_.back(), 1});
    }
  }
  for (FamilySnapshot* family : {&verdicts, &stragglers, &waits, &slow_ops}) {
    if (!family->samples.empty()) families_.push_back(std::move(*family));
  }
}

LabelSet DiagnosisGauges::MakeLabels(const Finding& finding, std::vector<Label> labels) const {
  if (!finding.rank.empty()) labels.push_back({"rank", finding.rank});
  return {std::move(labels), common_labels_};
}

auto DiagnosisGauges::LabelsFor(const Key& key, const Finding& finding,
                                const DiagnosisGauges* earlier) const -> SubjectLabels {
  if (earlier != nullptr) {
    const auto found = earlier->subjects_.find(key);
    if (found != earlier->subjects_.end()) return found->second;
  }
  const Label subject = {"subject", finding.subject};
  auto labels = std::make_shared<std::vector<LabelSet>>();
  for (int i = 0; i < kVerdicts; ++i) {
    labels->push_back(
        MakeLabels(finding, {subject, {"verdict", VerdictName(static_cast<Verdict>(i))}}));
  }
  labels->push_back(MakeLabels(finding, {subject}));
  return labels;
}

}  // namespace stallmeter::internal
