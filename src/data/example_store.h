#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "data/examples.h"

namespace senone {

// Checked utterances, to be read again in any order. They are held in memory up to a size, and beyond it in a
// nameless file that vanishes with the process.
class ExampleStore {
 public:
  ExampleStore(std::int64_t most_bytes_in_memory, std::filesystem::path directory);

  // Utterances are numbered as they come, from 0.
  void Add(const Examples& examples);
  Examples Read(std::span<const int> numbers) const;

  int Size() const { return static_cast<int>(entries_.size()); }
  int Frames(int number) const { return entries_[number].frames; }
  std::int64_t Bytes() const { return bytes_; }
  bool IsInMemory() const { return in_memory_; }

 private:
  struct Entry {
    std::int64_t offset;
    int frames, targets, graph_words;
  };
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  using File = std::unique_ptr<std::FILE, Close>;

  template <class T>
  void Write(std::span<const T> values);
  void MoveToDisk();
  std::size_t NumValues(int frames) const {
    return static_cast<std::size_t>(frames + margins_.Total()) * feature_dim_;
  }

  std::int64_t most_bytes_in_memory_;
  std::filesystem::path directory_;
  File file_;
  bool in_memory_ = true;
  std::int64_t bytes_ = 0;
  int feature_dim_ = 0;
  Margins margins_;
  std::vector<Entry> entries_;
};

}  // namespace senone
