#pragma once

#include <span>
#include <vector>

#include "cumatrix/cu_matrix.h"
#include "ranks/link.h"

namespace senone {

// Matrices that are summed over the ranks, again and again. The first can be on their way while later ones
// are still being formed. They go in parts of several, as each sum costs a round trip.
class Exchange {
 public:
  struct Shape {
    int rows, cols;
  };

  // In about the order that they are formed in.
  Exchange(Link& link, Device& device, std::span<const Shape> shapes);

  MatrixView<float> Own(int matrix) const { return entries_[matrix].own; }
  MatrixView<float> Sums(int matrix) const { return entries_[matrix].sums; }

  // The device's work so far forms that matrix, or all of them. These may be recorded.
  void NoteFormed(int matrix);
  void NoteAllFormed();

  // Follows NoteAllFormed, outside any recording.
  void Sum() { link_.Sum(parts_); }

 private:
  struct Entry {
    MatrixView<float> own, sums;
    int part;
    bool is_formed = false;
  };

  Link& link_;
  DeviceMemory own_, sums_;
  std::vector<Entry> entries_;
  std::vector<Link::Part> parts_;
  std::size_t first_unformed_ = 0;
};

}  // namespace senone
