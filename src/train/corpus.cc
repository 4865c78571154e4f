#include "train/corpus.h"

#include <algorithm>
#include <future>
#include <utility>

#include "nnet/forwarder.h"

namespace senone {
namespace {

// With room to spare, so that the memory fits the next window too.
template <class T>
const T* UploadWithSlack(DeviceMemory& memory, const std::vector<T>& values) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(values.size()) / 4, 1);
  memory.Array<T>(RoundUp(values.size(), step));
  return memory.Upload(values);
}

class CorpusStream {
 public:
  CorpusStream(Device& device, ExampleSource read, std::span<const Layer> preprocessing)
      : device_(device), read_(std::move(read)) {
    if (!preprocessing.empty())
      preprocessor_ =
          Forwarder::Create(device, Precision::kFp32, preprocessing.front().input_dim, preprocessing);
    ReadAhead();
  }

  std::vector<Utterance> Next() {
    Examples examples = next_.valid() ? next_.get() : Examples{};
    if (examples.lengths.empty()) return {};
    ReadAhead();
    if (preprocessor_) examples.features = Preprocessed(examples);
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

 private:
  void ReadAhead() { next_ = std::async(std::launch::async, std::ref(read_)); }

  HostMatrix Preprocessed(const Examples& examples) {
    HostMatrix processed;
    preprocessor_->RunJoined(examples.features, examples.lengths, [&](MatrixView<const float> outputs) {
      processed.values.insert(processed.values.end(), outputs.data,
                              outputs.data + std::ptrdiff_t{outputs.rows} * outputs.cols);
      processed.rows += outputs.rows;
      processed.cols = outputs.cols;
    });
    return processed;
  }

  // Work that reads a window is queued before its last utterance is let go, so an upload cannot overtake it.
  std::shared_ptr<Window> UnusedWindow() {
    const auto unused =
        std::ranges::find_if(windows_, [](const auto& window) { return window.use_count() == 1; });
    return unused != windows_.end() ? *unused : windows_.emplace_back(std::make_shared<Window>(device_));
  }

  Device& device_;
  ExampleSource read_;
  std::unique_ptr<Forwarder> preprocessor_;
  std::vector<std::shared_ptr<Window>> windows_;
  std::future<Examples> next_;
};

}  // namespace

void Window::Assign(Examples examples) {
  host_ = std::move(examples);
  features_ = UploadWithSlack(feature_memory_, std::exchange(host_.features.values, {}));
  targets_ = UploadWithSlack(target_memory_, host_.targets.targets);
}

UtteranceSource StreamToDevice(Device& device, ExampleSource read, std::span<const Layer> preprocessing) {
  return [stream = std::make_shared<CorpusStream>(device, std::move(read), preprocessing)] {
    return stream->Next();
  };
}

std::vector<Utterance> AllOf(const UtteranceSource& source) {
  std::vector<Utterance> all;
  for (auto some = source(); !some.empty(); some = source()) all.insert(all.end(), some.begin(), some.end());
  return all;
}

}  // namespace senone
