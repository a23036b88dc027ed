#include "diagnosis/stragglers.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "diagnosis/words.h"

namespace stallmeter::internal {
namespace {

constexpr double kStragglerMargin = 0.1;

// `peers` are one iterator on each of several ranks.
void Compare(std::vector<Finding*>& peers) {
  if (peers.size() < 2) return;
  std::ranges::sort(peers, {}, [](const Finding* peer) { return *peer->input_wait; });
  const Finding* worst = nullptr;
  for (std::size_t i = 0; i < peers.size(); ++i) {
    const auto other = [&](std::size_t n) { return *peers[n < i ? n : n + 1]->input_wait; };
    const std::size_t others = peers.size() - 1;
    const double median = (other(others / 2) + other((others - 1) / 2)) / 2;
    Finding& peer = *peers[i];
    if (*peer.input_wait - median <= kStragglerMargin || peer.device_busy >= kDeviceBoundShare) {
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

}  // namespace

void MarkStragglers(std::deque<Judged>& all) {
  std::map<std::string_view, std::vector<Finding*>> peers;
  for (Judged& judged : all) {
    Finding& finding = judged.finding;
    if (finding.input_wait && !finding.rank.empty()) peers[finding.subject].push_back(&finding);
  }
  for (auto& [subject, findings] : peers) Compare(findings);
}

}  // namespace stallmeter::internal
