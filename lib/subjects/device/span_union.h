#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "store/clock.h"

namespace stallmeter::internal {

struct Span {
  Nanos length() const { return end - start; }

  Nanos start;
  Nanos end;
};

// The union of spans that come in any order, in bounded memory. It is exact among the latest
// `exact_blocks` separate stretches. Older ones are pooled into blocks that keep only their total,
// so a span that ends inside such a block is taken to overlap it in proportion.
class SpanUnion {
 public:
  static constexpr std::size_t kExactBlocks = 2048;

  explicit SpanUnion(std::size_t exact_blocks = kExactBlocks) : exact_blocks_(exact_blocks) {}

  // Both return by how much the union grew. They may throw std::bad_alloc.
  Nanos Add(Span span) {
    if (!blocks_.empty() && span.start < blocks_.back().end) return AddAll({&span, 1});
    Append({span.start, span.end, span.length()});
    if (blocks_.size() >= 2 * exact_blocks_) [[unlikely]]
      PoolOldBlocks();
    return span.length();
  }
  // It reorders and overwrites `spans`.
  Nanos AddAll(std::span<Span> spans);

  // Of its last span.
  Nanos end() const { return blocks_.empty() ? Nanos::min() : blocks_.back().end; }
  // Adds all that `other` has from `time` on. This one must have nothing after that.
  void CopyFrom(const SpanUnion& other, Nanos time);

 private:
  struct Block {
    bool solid() const { return covered == end - start; }
    // Cuts off the part before `time`, and returns it.
    Block TakeBefore(Nanos time);

    Nanos start;
    Nanos end;
    Nanos covered;
  };

  void Append(Block block) {
    if (!blocks_.empty() && blocks_.back().end == block.start && blocks_.back().solid() &&
        block.solid()) {
      blocks_.back().end = block.end;
      blocks_.back().covered += block.covered;
    } else {
      blocks_.emplace_back() = block;
    }
  }
  void PoolOldBlocks();

  std::size_t exact_blocks_;
  std::vector<Block> blocks_;  // In order, and none overlaps another.
  std::vector<Block> tail_;    // Scratch space.
};

}  // namespace stallmeter::internal
