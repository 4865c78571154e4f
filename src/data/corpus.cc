#include "data/corpus.h"

#include <algorithm>
#include <future>
#include <utility>

#include "cumatrix/cu_math.h"
#include "cumatrix/graph_view.h"
#include "nnet/trimming_forwarder.h"

namespace senone {
namespace {

// With room to spare, so that the memory fits the next window too.
template <class T>
T* ArrayWithSlack(DeviceMemory& memory, std::size_t size) {
  return memory.Array<T>(RoundUp(size, std::max<std::size_t>(std::bit_floor(size) / 4, 1)));
}

template <class T>
const T* UploadWithSlack(DeviceMemory& memory, const std::vector<T>& values) {
  ArrayWithSlack<T>(memory, values.size());
  return memory.Upload(values);
}

class CorpusStream {
 public:
  CorpusStream(Device& device, ExampleSource read, std::span<const Layer> preprocessing)
      : device_(device), read_(std::move(read)), preprocessing_(preprocessing) {
    ReadAhead();
  }

  std::vector<Utterance> Next() {
    Examples examples = next_.valid() ? next_.get() : Examples{};
    if (examples.lengths.empty()) return {};
    ReadAhead();
    const std::shared_ptr<Window> window = UnusedWindow();
    if (preprocessing_.empty()) {
      window->Assign(std::move(examples));
    } else {
      Forwarder& preprocessor = PreprocessorFor(examples);
      window->Assign(std::move(examples), preprocessor, preprocessing_.back().output_dim);
    }
    std::vector<Utterance> utterances;
    int first = 0;
    for (const int frames : window->OnHost().lengths) {
      utterances.push_back(
          {window, first, frames, window->Whole(static_cast<int>(utterances.size()), first)});
      first += frames;
    }
    return utterances;
  }

 private:
  void ReadAhead() { next_ = std::async(std::launch::async, std::ref(read_)); }

  Forwarder& PreprocessorFor(const Examples& examples) {
    if (!preprocessor_) {
      preprocessor_ =
          CreateTrimmingForwarder(device_, Precision::kFp32, examples.margins, examples.features.cols,
                                  preprocessing_, {.stay_on_device = true});
    }
    return *preprocessor_;
  }

  // Work that reads a window is queued before its last utterance is let go, so an upload cannot overtake it.
  std::shared_ptr<Window> UnusedWindow() {
    const auto unused =
        std::ranges::find_if(windows_, [](const auto& window) { return window.use_count() == 1; });
    return unused != windows_.end() ? *unused : windows_.emplace_back(std::make_shared<Window>(device_));
  }

  Device& device_;
  ExampleSource read_;
  std::span<const Layer> preprocessing_;
  std::unique_ptr<Forwarder> preprocessor_;
  std::vector<std::shared_ptr<Window>> windows_;
  std::future<Examples> next_;
};

}  // namespace

void Window::Assign(Examples examples) {
  host_ = std::move(examples);
  host_.RemoveMargins();
  features_ = UploadWithSlack(feature_memory_, std::exchange(host_.features.values, {}));
  UploadTargets();
}

void Window::Assign(Examples examples, Forwarder& preprocessor, int dim) {
  host_ = std::move(examples);
  const int frames = host_.targets.NumFrames();
  const MatrixView<float> processed{
      ArrayWithSlack<float>(feature_memory_, static_cast<std::size_t>(frames) * dim), frames, dim, dim};
  int first = 0;
  preprocessor.RunJoined(host_.features, host_.LengthsWithMargins(), [&](MatrixView<const float> outputs) {
    Copy(feature_memory_.GetDevice(), outputs, processed.Rows(first, outputs.rows));
    first += outputs.rows;
  });
  host_.features = {frames, dim, {}};
  host_.margins = {};
  features_ = processed.data;
  UploadTargets();
}

void Window::UploadTargets() {
  targets_ = UploadWithSlack(target_memory_, host_.targets.targets);
  std::vector<std::int32_t> joined;
  for (const auto& graph : host_.graphs) joined.insert(joined.end(), graph.begin(), graph.end());
  const std::int32_t* words = UploadWithSlack(graph_memory_, joined);
  graphs_.clear();
  for (const auto& graph : std::exchange(host_.graphs, {})) {
    graphs_.push_back({words, GraphView(graph.data()).states});
    words += graph.size();
  }
}

UtteranceRef Window::Whole(int index, int first) const {
  if (graphs_.empty()) return {};
  return {.features = features_ + std::ptrdiff_t{first} * host_.features.cols,
          .graph = graphs_[index].words,
          .stored_frames = host_.lengths[index],
          .frames = host_.lengths[index],
          .graph_states = graphs_[index].states,
          .weight = host_.weights[first]};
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
