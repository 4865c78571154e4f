#include "train/corpus.h"

#include <algorithm>
#include <utility>

namespace senone {
namespace {

constexpr int kWindowFrames = 1 << 15;

// With room to spare, so that the memory fits the next window too.
template <class T>
const T* UploadWithSlack(DeviceMemory& memory, const std::vector<T>& values) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(values.size()) / 4, 1);
  memory.Array<T>(RoundUp(values.size(), step));
  return memory.Upload(values);
}

}  // namespace

void Window::Assign(Examples examples) {
  host_ = std::move(examples);
  features_ = UploadWithSlack(feature_memory_, std::exchange(host_.features.values, {}));
  targets_ = UploadWithSlack(target_memory_, host_.targets.targets);
}

CorpusStream::CorpusStream(Device& device, const DataOptions& options, DataShape shape,
                           std::span<const Layer> preprocessing)
    : device_(device), reader_(options, shape) {
  if (!preprocessing.empty())
    preprocessor_ = Forwarder::Create(device, Precision::kFp32, shape.feature_dim, preprocessing);
  ReadAhead();
}

void CorpusStream::ReadAhead() {
  next_ = std::async(std::launch::async, [this] { return reader_.Read(kWindowFrames); });
}

std::vector<Utterance> CorpusStream::Next() {
  Examples examples = next_.valid() ? next_.get() : Examples{};
  if (examples.lengths.empty()) return {};
  ReadAhead();
  if (preprocessor_) Preprocess(examples);
  const std::shared_ptr<Window> window = UnusedWindow();
  window->Assign(std::move(examples));
  std::vector<Utterance> utterances;
  int first = 0;
  for (const int frames : window->OnHost().lengths) {
    utterances.push_back({window, first, frames});
    first += frames;
  }
  return utterances;
}

std::vector<Utterance> CorpusStream::All() {
  std::vector<Utterance> all;
  for (auto some = Next(); !some.empty(); some = Next()) all.insert(all.end(), some.begin(), some.end());
  return all;
}

void CorpusStream::Preprocess(Examples& examples) {
  HostMatrix processed;
  const auto append = [&](MatrixView<const float> outputs) {
    processed.values.insert(processed.values.end(), outputs.data,
                            outputs.data + std::ptrdiff_t{outputs.rows} * outputs.cols);
    processed.rows += outputs.rows;
    processed.cols = outputs.cols;
  };
  int first = 0;
  for (const int frames : examples.lengths) {
    preprocessor_->Add(examples.features.Block(first, frames, 0, examples.features.cols), append);
    first += frames;
  }
  preprocessor_->Flush(append);
  examples.features = std::move(processed);
}

// Work that reads a window is queued before its last utterance is let go, so an upload cannot overtake it.
std::shared_ptr<Window> CorpusStream::UnusedWindow() {
  const auto unused =
      std::ranges::find_if(windows_, [](const auto& window) { return window.use_count() == 1; });
  return unused != windows_.end() ? *unused : windows_.emplace_back(std::make_shared<Window>(device_));
}

}  // namespace senone
