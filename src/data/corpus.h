// Training data on the device. It is read a window at a time; a window lives as long as any of its
// utterances.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "cumatrix/cu_matrix.h"
#include "cumatrix/utterance_ref.h"
#include "data/example_reader.h"
#include "nnet/forwarder.h"

namespace senone {

// Some utterances: features and targets on the device, and on the host what batching needs to know.
class Window {
 public:
  explicit Window(Device& device) : feature_memory_(device), target_memory_(device), graph_memory_(device) {}

  // Either way, the margins are left behind.
  void Assign(Examples examples);
  // The features pass through a forwarder that trims them, and leaves `dim` values a frame on the device.
  void Assign(Examples examples, Forwarder& preprocessor, int dim);

  const Examples& OnHost() const { return host_; }  // Without the features and the graphs.

  FrameRef Frame(int index, Position position) const {
    const std::span<const Target> targets = host_.targets.Frame(index);
    return {features_ + std::ptrdiff_t{index} * host_.features.cols,
            targets_ + (targets.data() - host_.targets.targets.data()), position,
            static_cast<int>(targets.size()), host_.weights[index]};
  }

  // The utterance with that index, which starts at that frame, undistorted. Its graph is null if it has none.
  UtteranceRef Whole(int index, int first) const;

 private:
  struct PlacedGraph {
    const std::int32_t* words;
    int states;
  };

  void UploadTargets();

  Examples host_;
  std::vector<PlacedGraph> graphs_;
  DeviceMemory feature_memory_, target_memory_, graph_memory_;
  const float* features_ = nullptr;
  const Target* targets_ = nullptr;
};

struct Utterance {
  std::shared_ptr<const Window> window;
  int first;  // Of the window's frames.
  int frames;
  UtteranceRef whole = {};  // It has a graph if the targets are transcripts. Only then may it be distorted.

  FrameRef Frame(int t) const { return window->Frame(first + t, {t, frames - 1 - t}); }
};

// Each gives some more utterances on every call, and none at the end.
using ExampleSource = std::function<Examples()>;
using UtteranceSource = std::function<std::vector<Utterance>()>;

constexpr int kWindowFrames = 1 << 15;

inline ExampleSource WindowsOf(ExampleReader& reader) {
  return [&reader] { return reader.Read(kWindowFrames); };
}

// Brings examples to the device, reading the next window on another thread while this one is used.
// `preprocessing`, which may be empty, is applied to each utterance on the way, and must outlast the result.
UtteranceSource StreamToDevice(Device& device, ExampleSource read, std::span<const Layer> preprocessing);

std::vector<Utterance> AllOf(const UtteranceSource& source);

}  // namespace senone
