#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

namespace stallmeter::internal {

// The recent time over which something is judged, in slices. What happened in each is kept by
// those who follow a subject, under the slice's id.
class Window {
 public:
  using SliceId = std::uint64_t;

  struct Slice {
    double seconds = 0;
    bool counts = true;  // If not, neither does what happened in it.
    bool timed = true;   // False if it reaches back to an unknown time.
    bool has_work = false;
  };

  double length() const { return length_; }
  void set_length(double seconds) { length_ = seconds; }

  // Each returns the slice that holds the new time.
  SliceId Add(Slice slice);
  // For time that counts only if more is added within the window's length. After that length, the
  // window is empty.
  SliceId AddIfWorkResumes(double seconds);

  // For what turns out not to count: all so far, or at least the newest `seconds`.
  void Clear();
  void Retract(double seconds);

  // Oldest first.
  const std::deque<Slice>& slices() const { return slices_; }
  SliceId first_id() const { return first_id_; }
  double seconds() const { return seconds_; }
  // Whether seconds() covers all that the window holds.
  bool timed() const { return slices_.empty() || slices_.front().timed; }

 private:
  SliceId last_id() const { return first_id_ + slices_.size() - 1; }
  void DropOldest(std::size_t count);
  void Trim();

  double length_ = 0;
  std::deque<Slice> slices_;
  SliceId first_id_ = 0;
  bool last_awaits_work_ = false;
  double seconds_ = 0;
};

}  // namespace stallmeter::internal
