#include "data/example_store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/log.h"

namespace senone {

ExampleStore::ExampleStore(std::int64_t most_bytes_in_memory, std::filesystem::path directory)
    : most_bytes_in_memory_(most_bytes_in_memory),
      directory_(std::move(directory)),
      file_(fdopen(memfd_create("senone-corpus", MFD_CLOEXEC), "w+")) {
  if (!file_) FailWithErrno("cannot keep the corpus in memory");
}

template <class T>
void ExampleStore::Write(std::span<const T> values) {
  if (!values.empty()) std::fwrite(values.data(), sizeof(T), values.size(), file_.get());
  bytes_ += values.size_bytes();
}

// An utterance is its features with their margins, its weights, the ends of its frames' targets, those
// targets, and its graph if it has one.
void ExampleStore::Add(const Examples& examples) {
  feature_dim_ = examples.features.cols;
  margins_ = examples.margins;
  std::span<const float> features = examples.features.values;
  std::size_t first = 0;
  for (auto next_graph = examples.graphs.begin(); const int frames : examples.lengths) {
    const auto graph = examples.graphs.empty() ? std::span<const std::int32_t>() : std::span(*next_graph++);
    const int first_target = first == 0 ? 0 : examples.targets.ends[first - 1];
    std::vector<int> ends(&examples.targets.ends[first], &examples.targets.ends[first] + frames);
    for (int& end : ends) end -= first_target;
    entries_.push_back({bytes_, frames, ends.back(), static_cast<int>(graph.size())});
    Write(features.first(NumValues(frames)));
    features = features.subspan(NumValues(frames));
    Write(std::span(examples.weights).subspan(first, frames));
    Write<int>(ends);
    Write(std::span(examples.targets.targets).subspan(first_target, ends.back()));
    Write(graph);
    first += frames;
  }
  if (std::fflush(file_.get()) != 0 || std::ferror(file_.get()) != 0)
    FailWithErrno("cannot keep a copy of the corpus in " + directory_.string());
  if (in_memory_ && bytes_ > most_bytes_in_memory_) MoveToDisk();
}

void ExampleStore::MoveToDisk() {
  std::string name = (directory_ / ".senone-corpus-XXXXXX").string();
  File on_disk(fdopen(mkostemp(name.data(), O_CLOEXEC), "w+"));
  bool copied = on_disk && unlink(name.c_str()) == 0;
  for (off_t offset = 0; copied && offset < bytes_;)
    copied = sendfile(fileno(on_disk.get()), fileno(file_.get()), &offset, bytes_ - offset) > 0;
  if (!copied) FailWithErrno("cannot keep a copy of the corpus in " + directory_.string());
  file_ = std::move(on_disk);
  in_memory_ = false;
}

Examples ExampleStore::Read(std::span<const int> numbers) const {
  Examples examples{{0, feature_dim_, {}}, {}, {}, {}, margins_};
  for (const int number : numbers) examples.features.rows += Frames(number) + margins_.Total();
  examples.features.values.reserve(std::size_t{1} * examples.features.rows * feature_dim_);
  for (const int number : numbers) {
    const Entry& entry = entries_[number];
    std::int64_t offset = entry.offset;
    const auto append = [&]<class T>(std::vector<T>& values, std::size_t count) {
      values.resize(values.size() + count);
      for (auto rest = std::as_writable_bytes(std::span(values).last(count)); !rest.empty();) {
        const ssize_t done = pread(fileno(file_.get()), rest.data(), rest.size(), offset);
        if (done <= 0) FailWithErrno("cannot read the copy of the corpus in " + directory_.string());
        rest = rest.subspan(done);
        offset += done;
      }
    };
    append(examples.features.values, NumValues(entry.frames));
    append(examples.weights, entry.frames);
    append(examples.targets.ends, entry.frames);
    for (int& end : std::span(examples.targets.ends).last(entry.frames))
      end += static_cast<int>(examples.targets.targets.size());
    append(examples.targets.targets, entry.targets);
    if (entry.graph_words > 0) append(examples.graphs.emplace_back(), entry.graph_words);
    examples.lengths.push_back(entry.frames);
  }
  return examples;
}

}  // namespace senone
