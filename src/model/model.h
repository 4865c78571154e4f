// A model as plain data. File formats and the network both work from this, and know nothing of each other.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/host_matrix.h"
#include "base/random.h"
#include "model/timing.h"

namespace senone {

constexpr int kLargestDim = 1 << 24;
constexpr int kDeepestNesting = 16;

struct LayerType;
struct Model;

struct Layer {
  using Settings = std::map<std::string, float, std::less<>>;

  const LayerType* type = nullptr;
  int input_dim = 0;
  int output_dim = 0;
  Settings settings;         // Those that differ from the type's defaults, or more.
  std::vector<int> indices;  // What they mean is up to the type: frame offsets, columns or sizes.
  std::map<std::string, HostMatrix, std::less<>> tensors;
  std::vector<Model> nested;
  std::string read_as;  // Its tag in the file that it came from, in lower case: a type may have several.

  bool Is(std::string_view type_name) const;
  float Setting(std::string_view name) const;
  int Count(std::string_view name) const { return static_cast<int>(Setting(name)); }
};

struct SettingSpec {
  enum Use : std::uint8_t {
    kStored,        // A float in model files.
    kStoredCount,   // An int.
    kStoredFlag,    // T or F, which count as 1 and 0.
    kStoredChoice,  // One of `words`, counted from 0.
    kStoredWord,    // Likewise, but in model files it has no tag, and follows the others.
    kPrototypeOnly  // Model files have no place for it. Most of these steer the initial values.
  };

  std::string name;
  float fallback = 0;
  Use use = kStored;
  float lowest = 0;
  float highest = std::numeric_limits<float>::max();
  std::vector<std::string> words = {};
  bool written_at_fallback = true;
};

// A size that has no default.
inline SettingSpec RequiredCount(std::string name) {
  return {std::move(name), 0, SettingSpec::kStoredCount, 1, kLargestDim};
}

using Initializer = std::function<void(std::span<float> values, Random& random)>;
Initializer Uniform(float mean, float range);  // Over mean +- range / 2.
Initializer Normal(float deviation);

struct TensorSpec {
  static constexpr int kVector = 0;  // In place of a number of rows.

  std::string name;
  int rows;
  int cols;
  Initializer initialize;
  bool counts_as_parameters = true;  // In nnet-info.

  bool IsVector() const { return rows == kVector; }
  int Rows() const { return IsVector() ? 1 : rows; }
};

// All that file formats know about a kind of layer. Settings and tensors are in the order of Kaldi's files.
struct LayerType {
  std::string name;
  std::vector<std::string> aliases = {};
  bool in_kaldi = true;  // Whether Kaldi itself can read it.
  std::vector<SettingSpec> settings = {};
  bool has_indices = false;
  bool has_nested = false;
  // The tensors that a layer with these dims, settings, indices and nested networks has. Fails if those do
  // not fit together.
  std::function<std::vector<TensorSpec>(const Layer&)> tensors;
  Timing (*timing)(const Layer&) = nullptr;  // Less that of nested networks. Null if it is frame-wise.
  bool splices = false;                      // Whether it sets the frames at its `indices` side by side.

  const SettingSpec* FindSetting(std::string_view setting_name) const;  // In any case.
};

// The layer types that a file may use.
struct Catalog {
  std::vector<const LayerType*> types;

  const LayerType& Find(std::string_view name) const;  // By name or alias, in any case.
};

enum class ModelFormat : std::uint8_t { kKaldi, kTnet };

struct Model {
  std::vector<Layer> layers;
  ModelFormat format = ModelFormat::kKaldi;  // The one that it was read in.

  int InputDim() const { return layers.front().input_dim; }
  int OutputDim() const { return layers.back().output_dim; }

  // Fails unless the layer takes what the last one gives.
  void Append(Layer layer);
};

// The layers, and after them those of the networks nested in them, at any depth. `Layers` is a range of
// Layer.
template <class Layers>
auto AllLayers(Layers&& layers) {
  std::vector<decltype(layers.data())> all;
  all.reserve(layers.size());
  for (auto& layer : layers) all.push_back(&layer);
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (auto& network : all[i]->nested) {
      for (auto& layer : network.layers) all.push_back(&layer);
    }
  }
  return all;
}

// Of the layer itself; of it with the networks nested in it; and of layers that each feed the next.
Timing OwnTiming(const Layer& layer);
Timing TimingOf(const Layer& layer);
Timing TimingOf(std::span<const Layer> layers);

// Fails if a network that lies inside `depth` others is nested too deeply.
void CheckNesting(int depth);

// Each on its own: not whether they fit together.
void CheckDimsAndSettings(const Layer& layer);

// Checks the layer's dims and settings, and returns the tensors that it must have.
std::vector<TensorSpec> CheckedTensorSpecs(const Layer& layer);

// Checks the shape and the values of a tensor, and gives it to the layer.
void SetTensor(Layer& layer, const TensorSpec& spec, HostMatrix values);

// Gives the layer the tensors that it lacks, with their initial values.
void InitializeTensors(Layer& layer, Random& random);

// A layer with default settings and these tensors, which must be all that its type has.
Layer MakeLayer(const LayerType& type, int input_dim, int output_dim, std::vector<HostMatrix> tensors = {});

// `Name` from `<Name>`.
std::string_view TagName(std::string_view tag);

// Fails with the description of the first layer, at any depth, that `reader` could not read.
void RequireReadable(const Model& model, std::string_view reader,
                     const std::function<bool(const Layer&)>& is_readable);

// "nested network 2", for messages. `index` counts from 0.
std::string DescribeNested(std::size_t index);

// "component 3 <Sigmoid>", for messages. `index` counts from 0.
std::string DescribeLayer(std::size_t index, std::string_view type_name);

}  // namespace senone
