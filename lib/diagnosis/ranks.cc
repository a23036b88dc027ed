#include "diagnosis/ranks.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "diagnosis/rules.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

constexpr std::size_t kFindingsWithTrends = 32;
constexpr Verdict kMostUrgentFirst[] = {
    Verdict::kStalled,     Verdict::kBacklogged, Verdict::kInputBound, Verdict::kHostBound,
    Verdict::kDeviceBound, Verdict::kOk,         Verdict::kUnknown,    Verdict::kIdle};

struct Entry : Judged {
  const Window* window;
  const Source* device;
};

// `peers` are one iterator on each of several ranks.
void MarkStragglers(std::vector<Finding*>& peers) {
  if (peers.size() < 2) return;
  std::ranges::sort(peers, {}, [](const Finding* peer) { return *peer->input_wait; });
  const Finding* worst = nullptr;
  for (std::size_t i = 0; i < peers.size(); ++i) {
    const auto other = [&](std::size_t n) { return *peers[n < i ? n : n + 1]->input_wait; };
    const std::size_t others = peers.size() - 1;
    const double median = (other(others / 2) + other((others - 1) / 2)) / 2;
    Finding& peer = *peers[i];
    if (*peer.input_wait - median <= kStragglerMargin || peer.verdict == Verdict::kDeviceBound) {
      continue;
    }
    peer.straggler = true;
    peer.evidence += Cat(" Rank ", OneLine(peer.rank), " is a straggler: the other ranks wait for ",
                         "input ", Percent(median), " of the time, and are waiting for it.");
    worst = &peer;
  }
  for (Finding* peer : peers) {
    if (worst == nullptr || peer->straggler) continue;
    peer->evidence += Cat(" This rank is waiting for rank ", OneLine(worst->rank), '.');
  }
}

std::vector<TrendPoint> TrendOf(const Entry& entry) {
  const TotalIndex durations = entry.finding.subject.starts_with("model/") ? kBusy : kCallSeconds;
  std::vector<TrendPoint> trend;
  double age = entry.window->seconds();
  for (const Window::Slice& slice : entry.window->slices()) {
    age = std::max(age - slice.seconds, 0.0);
    if (slice.seconds < kLeastSeconds) continue;
    const Totals added = slice.Of(*entry.source);
    TrendPoint& point = trend.emplace_back();
    point.age_seconds = age;
    point.per_second = added[kFinished] / slice.seconds;
    if (added[kFinished] > 0) point.mean_seconds = added[durations] / added[kFinished];
    if (entry.device != nullptr) {
      point.device_busy = std::min(slice.Of(*entry.device)[kBusy] / slice.seconds, 1.0);
    }
  }
  return trend;
}

auto Urgency(const Entry& entry) {
  const Finding& finding = entry.finding;
  return std::tuple(std::ranges::find(kMostUrgentFirst, finding.verdict), !finding.straggler,
                    entry.source == nullptr, -finding.input_wait.value_or(0));
}

}  // namespace

Diagnosis JudgeRanks(const std::map<std::string, Window>& ranks, double stall_after) {
  Diagnosis diagnosis;
  std::vector<Entry> entries;
  for (const auto& [name, window] : ranks) {
    const RankEvidence rank(window, stall_after);
    for (const auto judge : {JudgeJob, JudgeModels}) {
      for (Judged& judged : judge(rank)) {
        judged.finding.rank = name;
        if (window.pause_age() > 0) {
          judged.finding.limits.push_back(
              Cat("The job has been in a pause for ", Duration(window.pause_age()), '.'));
        }
        entries.push_back(
            {std::move(judged), &window, rank.device ? rank.device->source : nullptr});
        diagnosis.window_seconds = std::max(diagnosis.window_seconds, window.seconds());
      }
    }
  }

  std::map<std::string_view, std::vector<Finding*>> peers;
  for (Entry& entry : entries) {
    Finding& finding = entry.finding;
    if (finding.input_wait && !finding.rank.empty()) peers[finding.subject].push_back(&finding);
  }
  for (auto& [subject, findings] : peers) MarkStragglers(findings);

  std::ranges::stable_sort(entries, {}, Urgency);
  for (Entry& entry : entries) {
    if (entry.source != nullptr && diagnosis.findings.size() < kFindingsWithTrends) {
      entry.finding.trend = TrendOf(entry);
    }
    diagnosis.findings.push_back(std::move(entry.finding));
  }
  return diagnosis;
}

}  // namespace stallmeter::internal
