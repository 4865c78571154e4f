#include "ranks/exchange.h"

namespace senone {

Exchange::Exchange(Link& link, Device& device, std::span<const Shape> shapes)
    : link_(link), own_(device), sums_(device) {
  constexpr std::size_t kFewestInPart = 1 << 20;
  const auto size_of = [](Shape shape) {
    return std::size_t{1} * shape.rows * DeviceMemory::Stride<float>(shape.cols);
  };
  std::size_t total = 0;
  for (const Shape shape : shapes) total += size_of(shape);
  auto *own = own_.Array<float>(total), *sums = sums_.Array<float>(total);
  for (const Shape shape : shapes) {
    if (parts_.empty() || parts_.back().own.size() >= kFewestInPart)
      parts_.push_back({{own, own}, {sums, sums}});
    const int stride = DeviceMemory::Stride<float>(shape.cols);
    entries_.push_back({{own, shape.rows, shape.cols, stride},
                        {sums, shape.rows, shape.cols, stride},
                        static_cast<int>(parts_.size()) - 1});
    own += size_of(shape);
    sums += size_of(shape);
    Link::Part& part = parts_.back();
    part = {{part.own.data(), own}, {part.sums.data(), sums}};
  }
}

// Parts are offered in their order, whatever that of the calls, as the ranks must agree on it.
void Exchange::NoteFormed(int matrix) {
  entries_[matrix].is_formed = true;
  while (first_unformed_ < entries_.size() && entries_[first_unformed_].is_formed) {
    const int part = entries_[first_unformed_++].part;
    if (first_unformed_ == entries_.size() || entries_[first_unformed_].part != part)
      link_.Offer(part, parts_[part]);
  }
  link_.Advance();
}

void Exchange::NoteAllFormed() {
  while (first_unformed_ < entries_.size()) NoteFormed(static_cast<int>(first_unformed_));
  for (Entry& entry : entries_) entry.is_formed = false;
  first_unformed_ = 0;
}

}  // namespace senone
