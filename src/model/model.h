// A model as plain data. File formats and the network both work from this, and know nothing of each other.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_matrix.h"
#include "base/random.h"

namespace senone {

constexpr int kLargestDim = 1 << 24;

struct LayerType;

struct Layer {
  const LayerType* type = nullptr;
  int input_dim = 0;
  int output_dim = 0;
  std::map<std::string, float, std::less<>> settings;  // Those that differ from the type's defaults, or more.
  std::vector<int> indices;                            // Splice's frame offsets.
  std::map<std::string, HostMatrix, std::less<>> tensors;

  bool Is(std::string_view type_name) const;
  float Setting(std::string_view name) const;
};

struct SettingSpec {
  enum Use : std::uint8_t {
    kStored,        // A float in model files.
    kStoredCount,   // An int in model files.
    kPrototypeOnly  // It steers the initial values.
  };

  std::string name;
  float fallback = 0;
  Use use = kStored;
  float lowest = 0;
  float highest = std::numeric_limits<float>::max();
};

using Initializer = std::function<void(std::span<float> values, Random& random)>;
Initializer Uniform(float mean, float range);  // Over mean +- range / 2.
Initializer Normal(float deviation);

struct TensorSpec {
  static constexpr int kVector = 0;  // In place of a number of rows.

  std::string name;
  int rows;
  int cols;
  Initializer initialize;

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
  // The tensors that a layer with these dims, settings and indices has. Fails if those do not fit together.
  std::function<std::vector<TensorSpec>(const Layer&)> tensors;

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

// Checks the layer's dims and settings, and returns the tensors that it must have.
std::vector<TensorSpec> CheckedTensorSpecs(const Layer& layer);

// Checks the shape and the values of a tensor, and gives it to the layer.
void SetTensor(Layer& layer, const TensorSpec& spec, HostMatrix values);

// Gives the layer the tensors that it lacks, with their initial values.
void InitializeTensors(Layer& layer, Random& random);

// `Name` from `<Name>`.
std::string_view TagName(std::string_view tag);

// "component 3 <Sigmoid>", for messages. `index` counts from 0.
std::string DescribeLayer(std::size_t index, std::string_view type_name);

}  // namespace senone
