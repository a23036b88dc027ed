#include "diagnosis/gauges.h"

#include "base/text.h"
#include "diagnosis/causes.h"

namespace stallmeter::internal {
namespace {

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
  auto causes = Gauge("stallmeter_cause", "1 for the cause of a subject's verdict, if it has one.");
  auto losses = Gauge("stallmeter_loss_ratio",
                      "Share of the time, or of the requests, that is lost to that cause.");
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
    const SubjectLabels& all = entry->second = LabelsFor(entry->first, finding, earlier);
    const std::vector<LabelSet>& labels = *all.by_verdict;
    if (finding.cause) causes.samples.push_back({all.with_cause.get(), 1});
    if (finding.loss) losses.samples.push_back({&labels.back(), *finding.loss});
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
  for (FamilySnapshot* family : {&verdicts, &causes, &losses, &stragglers, &waits, &slow_ops}) {
    if (!family->samples.empty()) families_.push_back(std::move(*family));
  }
}

LabelSet DiagnosisGauges::MakeLabels(const Finding& finding, std::vector<Label> labels) const {
  if (!finding.rank.empty()) labels.push_back({"rank", finding.rank});
  return {std::move(labels), common_labels_};
}

auto DiagnosisGauges::LabelsFor(const Key& key, const Finding& finding,
                                const DiagnosisGauges* earlier) const -> SubjectLabels {
  SubjectLabels labels;
  if (earlier != nullptr) {
    const auto found = earlier->subjects_.find(key);
    if (found != earlier->subjects_.end()) labels = found->second;
  }
  const Label subject = {"subject", finding.subject};
  if (finding.cause && std::exchange(labels.cause, finding.cause) != finding.cause) {
    labels.with_cause = std::make_shared<LabelSet>(
        MakeLabels(finding, {subject, {"cause", CauseName(*finding.cause)}}));
  }
  if (labels.by_verdict != nullptr) return labels;
  auto by_verdict = std::make_shared<std::vector<LabelSet>>();
  for (int i = 0; i < kVerdicts; ++i) {
    by_verdict->push_back(
        MakeLabels(finding, {subject, {"verdict", VerdictName(static_cast<Verdict>(i))}}));
  }
  by_verdict->push_back(MakeLabels(finding, {subject}));
  labels.by_verdict = std::move(by_verdict);
  return labels;
}

}  // namespace stallmeter::internal
