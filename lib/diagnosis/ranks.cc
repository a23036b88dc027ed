#include "diagnosis/ranks.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "diagnosis/rules.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

constexpr double kStragglerMargin = 0.1;
constexpr std::size_t kFindingsWithTrends = 32;
constexpr Verdict kMostUrgentFirst[] = {
    Verdict::kStalled,     Verdict::kBacklogged, Verdict::kInputBound, Verdict::kHostBound,
    Verdict::kDeviceBound, Verdict::kOk,         Verdict::kUnknown,    Verdict::kIdle};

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

std::vector<TrendPoint> TrendOf(const Judged& judged) {
  const TotalIndex durations = judged.finding.subject.starts_with("model/") ? kBusy : kCallSeconds;
  const Window& window = judged.rank->window;
  std::vector<TrendPoint> trend;
  double age = window.seconds();
  for (std::size_t i = 0; i < window.slices().size(); ++i) {
    const Window::Slice& slice = window.slices()[i];
    age = std::max(age - slice.seconds, 0.0);
    if (slice.seconds < kLeastSeconds) continue;
    const Totals added = slice.Of(*judged.source);
    TrendPoint& point = trend.emplace_back();
    point.age_seconds = age;
    point.per_second = added[kFinished] / slice.seconds;
    if (added[kFinished] > 0) point.mean_seconds = added[durations] / added[kFinished];
    if (judged.rank->device) point.device_busy = judged.rank->device->busy_by_slice[i];
  }
  return trend;
}

void CompareRanks(std::deque<Judged>& all) {
  std::map<std::string_view, std::vector<Finding*>> peers;
  for (Judged& judged : all) {
    Finding& finding = judged.finding;
    if (finding.input_wait && !finding.rank.empty()) peers[finding.subject].push_back(&finding);
  }
  for (auto& [subject, findings] : peers) MarkStragglers(findings);
}

std::vector<Finding> MostUrgentFirst(std::deque<Judged>& all) {
  // Findings are large, so only their places are sorted.
  std::vector<std::tuple<const Verdict*, bool, bool, double, std::size_t>> order;
  order.reserve(all.size());
  for (const auto& [finding, source, rank] : all) {
    order.emplace_back(std::ranges::find(kMostUrgentFirst, finding.verdict), !finding.straggler,
                       source == nullptr, -finding.input_wait.value_or(0), order.size());
  }
  std::ranges::sort(order);
  std::vector<Finding> findings;
  findings.reserve(all.size());
  for (const auto& place : order) {
    Judged& judged = all[std::get<std::size_t>(place)];
    if (judged.source != nullptr && findings.size() < kFindingsWithTrends) {
      judged.finding.trend = TrendOf(judged);
    }
    findings.push_back(std::move(judged.finding));
  }
  return findings;
}

}  // namespace

Diagnosis JudgeRanks(const std::map<std::string, Window>& ranks, double stall_after) {
  Diagnosis diagnosis;
  std::deque<RankEvidence> evidence;
  std::deque<Judged> all;
  for (const auto& [name, window] : ranks) {
    const RankEvidence& rank = evidence.emplace_back(RankEvidence{window, stall_after});
    const std::size_t first = all.size();
    JudgeJob(rank, all);
    JudgeModels(rank, all);
    for (std::size_t i = first; i < all.size(); ++i) {
      all[i].finding.rank = name;
      if (window.pause_age() > 0) {
        all[i].finding.limits.push_back(
            Cat("The job has been in a pause for ", Duration(window.pause_age()), '.'));
      }
      diagnosis.window_seconds = std::max(diagnosis.window_seconds, window.seconds());
    }
  }
  CompareRanks(all);
  diagnosis.findings = MostUrgentFirst(all);
  return diagnosis;
}

}  // namespace stallmeter::internal
