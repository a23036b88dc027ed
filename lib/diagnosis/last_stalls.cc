#include "diagnosis/last_stalls.h"

namespace stallmeter::internal {

void LastStalls::Apply(std::deque<Judged>& all, double now, const RuleSettings& settings) {
  std::erase_if(stalls_,
                [&](const auto& entry) { return now - entry.second.seen_at > settings.window; });
  for (Judged& judged : all) {
    Finding& finding = judged.finding;
    if (finding.verdict == Verdict::kStalled) {
      stalls_.insert_or_assign({finding.subject, finding.rank},
                               Stall{finding, judged.successes, now});
      continue;
    }
    if (stalls_.empty()) continue;
    const auto last = stalls_.find({finding.subject, finding.rank});
    if (last == stalls_.end()) continue;
    if (judged.successes != last->second.successes) {
      stalls_.erase(last);
    } else if (!judged.alive) {
      finding = last->second.finding;
      AddEvidence(finding, "Then it ended.");
    }
  }
}

}  // namespace stallmeter::internal
