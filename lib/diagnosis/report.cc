#include "diagnosis/report.h"

#include <algorithm>

#include "base/text.h"

namespace stallmeter {
namespace {

using internal::Cat;
using internal::OneLine;

// In the order of Verdict.
constexpr const char* kVerdictNames[] = {"stalled",      "idle",        "unknown",    "backlogged",
                                         "device_bound", "input_bound", "host_bound", "ok"};
constexpr std::size_t kMostFindingsInText = 20;
constexpr std::string_view kPipelinePrefix = "pipeline/";

std::string Title(const Finding& finding) {
  return OneLine(finding.subject) + (finding.rank.empty() ? "" : ", rank " + OneLine(finding.rank));
}

// A pipeline's finding repeats its iterator's.
bool Repeats(const Finding& finding, const Finding& earlier) {
  return finding.partner == earlier.subject && finding.rank == earlier.rank;
}

}  // namespace

const char* VerdictName(Verdict verdict) noexcept {
  return kVerdictNames[static_cast<int>(verdict)];
}

std::string Diagnosis::ToText() const {
  if (findings.empty()) return "No iterator, pipeline or model has been recorded.\n";
  std::string text;
  std::vector<const Finding*> shown;
  std::size_t left_out = 0;
  for (const Finding& finding : findings) {
    if (std::ranges::any_of(shown, [&](auto* earlier) { return Repeats(finding, *earlier); })) {
      continue;
    }
    if (shown.size() == kMostFindingsInText) {
      ++left_out;
      continue;
    }
    shown.push_back(&finding);
    text += Cat(Title(finding), ": ", VerdictName(finding.verdict), "\n  ", finding.evidence, '\n');
    if (finding.advice) text += Cat("  Advice: ", finding.advice->text, '\n');
    for (const std::string& limit : finding.limits) text += Cat("  Note: ", limit, '\n');
  }
  return left_out == 0 ? text : Cat(text, "And ", left_out, " more, none of them more urgent.\n");
}

void internal::AddGauges(const Diagnosis& diagnosis, Snapshot& snapshot) {
  const auto gauge = [](const char* name, const char* help) {
    return CollectedFamily{Cat("stallmeter_", name), help, MetricType::kGauge, {}};
  };
  CollectedFamily verdicts = gauge("verdict", "1 for what limits a subject, and 0 for the rest.");
  CollectedFamily stragglers =
      gauge("straggler", "1 if the other ranks wait for this one's input.");
  CollectedFamily waits =
      gauge("input_wait_ratio", "Share of the diagnosis window spent waiting for an iterator.");
  CollectedFamily slow_ops = gauge("slow_op", "1 for the op that an input-bound job waits for.");

  for (const Finding& finding : diagnosis.findings) {
    const auto add = [&](CollectedFamily& family, Labels labels, double value) {
      if (!finding.rank.empty()) labels["rank"] = finding.rank;
      family.series.push_back({std::move(labels), value});
    };
    const std::string& subject = finding.subject;
    for (const char* name : kVerdictNames) {
      add(verdicts, {{"subject", subject}, {"verdict", name}},
          name == VerdictName(finding.verdict) ? 1 : 0);
    }
    if (subject.starts_with("iterator/")) {
      add(stragglers, {{"subject", subject}}, finding.straggler ? 1 : 0);
    }
    if (finding.input_wait) add(waits, {{"subject", subject}}, *finding.input_wait);
    if (subject.starts_with(kPipelinePrefix) && finding.verdict == Verdict::kInputBound &&
        finding.slow_op_id) {
      add(slow_ops,
          {{"pipeline", subject.substr(kPipelinePrefix.size())},
           {"op_id", Cat(*finding.slow_op_id)},
           {"op_type", finding.slow_op_type}},
          1);
    }
  }
  for (const CollectedFamily* family : {&verdicts, &stragglers, &waits, &slow_ops}) {
    if (!family->series.empty()) snapshot.Add(*family);
  }
}

}  // namespace stallmeter
