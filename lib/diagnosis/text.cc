#include <algorithm>

#include "base/text.h"
#include "stallmeter/diagnosis.h"

namespace stallmeter {
namespace {

using internal::Cat;
using internal::OneLine;

// In the order of Verdict.
constexpr const char* kVerdictNames[] = {"stalled",      "idle",        "unknown",    "backlogged",
                                         "device_bound", "input_bound", "host_bound", "ok"};
constexpr std::size_t kMostFindingsInText = 20;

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

}  // namespace stallmeter
