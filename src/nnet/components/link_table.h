#pragma once

#include <vector>

#include "cumatrix/cu_matrix.h"

namespace senone {

// Owns the LinkLists of an operation.
class LinkTable {
 public:
  struct Entry {
    int list;
    LinkLists::Link link;
  };

  // Each list keeps the order of its entries, so sums over it are the same in every run.
  LinkTable(Device& device, int num_lists, const std::vector<Entry>& entries)
      : starts_(device), links_(device) {
    std::vector<int> starts(num_lists + 1);
    for (const Entry& entry : entries) ++starts[entry.list + 1];
    for (int list = 0; list < num_lists; ++list) starts[list + 1] += starts[list];
    std::vector<LinkLists::Link> links(entries.size());
    std::vector<int> next = starts;
    for (const Entry& entry : entries) links[next[entry.list]++] = entry.link;
    lists_ = {starts_.Upload(starts), links_.Upload(links)};
  }

  LinkLists Lists() const { return lists_; }

 private:
  DeviceMemory starts_, links_;
  LinkLists lists_{};
};

}  // namespace senone
