#include "subjects/device/span_union.h"

#include <algorithm>

namespace stallmeter::internal {
namespace {

// Sorts `spans`, and joins those that overlap.
std::span<Span> Disjoint(std::span<Span> spans) {
  if (!std::ranges::is_sorted(spans, {}, &Span::start)) std::ranges::sort(spans, {}, &Span::start);
  std::size_t last = 0;
  for (const Span& span : spans.subspan(1)) {
    if (span.start <= spans[last].end) {
      spans[last].end = std::max(spans[last].end, span.end);
    } else {
      spans[++last] = span;
    }
  }
  return spans.first(last + 1);
}

}  // namespace

SpanUnion::Block SpanUnion::Block::TakeBefore(Nanos time) {
  Block before = {start, time, time - start};
  if (!solid()) {
    const auto product = __extension__ __int128(covered.count()) * (time - start).count();
    before.covered = Nanos(static_cast<Nanos::rep>(product / (end - start).count()));
  }
  start = time;
  covered -= before.covered;
  return before;
}

[[gnu::flatten]] Nanos SpanUnion::AddAll(std::span<Span> spans) {
  if (spans.empty()) return Nanos(0);
  spans = Disjoint(spans);
  const auto first = std::ranges::upper_bound(blocks_, spans.front().start, {}, &Block::end);
  tail_.assign(first, blocks_.end());
  blocks_.erase(first, blocks_.end());

  Nanos growth(0);
  auto old = tail_.begin();
  for (const Span& span : spans) {
    while (old != tail_.end() && old->end <= span.start) Append(*old++);
    if (old != tail_.end() && old->start < span.start) Append(old->TakeBefore(span.start));
    growth += span.length();
    while (old != tail_.end() && old->end <= span.end) growth -= (old++)->covered;
    if (old != tail_.end() && old->start < span.end) growth -= old->TakeBefore(span.end).covered;
    Append({span.start, span.end, span.length()});
  }
  while (old != tail_.end()) Append(*old++);
  if (blocks_.size() >= 2 * exact_blocks_) PoolOldBlocks();
  return growth;
}

void SpanUnion::CopyFrom(const SpanUnion& other, Nanos time) {
  auto next = other.blocks_.end();
  while (next != other.blocks_.begin() && next[-1].end > time) --next;
  for (; next != other.blocks_.end(); ++next) {
    Block block = *next;
    if (block.start < time) block.TakeBefore(time);
    Append(block);
    if (blocks_.size() >= 2 * exact_blocks_) PoolOldBlocks();
  }
}

void SpanUnion::PoolOldBlocks() {
  constexpr std::size_t kPool = 16;
  const std::size_t pools = (blocks_.size() - exact_blocks_) / kPool;
  for (std::size_t i = 0; i < pools; ++i) {
    const std::span<const Block> pool(&blocks_[i * kPool], kPool);
    Nanos covered(0);
    for (const Block& block : pool) covered += block.covered;
    blocks_[i] = {pool.front().start, pool.back().end, covered};
  }
  blocks_.erase(blocks_.begin() + pools, blocks_.begin() + pools * kPool);
}

}  // namespace stallmeter::internal
