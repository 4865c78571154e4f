// What all of TNet's programs share: their common options, their inputs, the device and standard output.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "cli/device_options.h"
#include "cli/tnet/programs.h"
#include "io/htk/settings.h"
#include "io/table_reader.h"
#include "model/model.h"

namespace senone {

struct TnetUsage {
  std::string program;  // Without its Cu.
  TnetDevice device;
  std::string prefix;  // Of its keys in configuration files.
  std::string description;
  std::string example;
};

class TnetTool {
 public:
  // The bits of -T.
  static constexpr int kProgress = 1, kDots = 2, kProfile = 4;

  // Runs `body`, and turns what it throws into a message and TNet's exit status.
  static int Run(const TnetUsage& usage, int argc, const char* const* argv,
                 const std::function<void(TnetTool&)>& body);

  static void Print(const std::string& text);

  // The body adds its own keys, and then calls Parse.
  HtkSettings& Settings() { return settings_; }
  void AddFeatureTransform();
  void Parse();

  const std::string& Name() const { return name_; }
  bool IsForGpu() const { return usage_.device == TnetDevice::kGpu; }
  bool Traces(int bit) const { return (trace_ & bit) != 0; }
  const HtkOptions& Htk() const { return htk_; }
  const HtkList& Features() const { return features_; }
  const std::string& ModelName() const { return model_name_; }

  // Every name is taken as a file's, never as a command. Returns what to give an Input.
  static std::string AsInput(const std::string& path);
  // The same for an Output. Fails if the file is among the inputs so far, or cannot be written.
  static std::string AsOutput(const std::string& path);

  struct Models {
    Model transform, network;
  };
  Models ReadModels() const;
  std::unique_ptr<TableReader> OpenFeatures() const;

  // Also starts the clock.
  Compute OpenDevice();
  // `===== TITLE FINISHED ( 1.2s ) [FPS:n,RT:n] =====`; with `spaced`, as the program TNet spaces it.
  void PrintFinished(const std::string& title, std::int64_t frames, bool spaced = false) const;

 private:
  TnetTool(TnetUsage usage, std::string name, std::vector<std::string> words, std::string command);

  std::string Help() const;
  void PrintConfig() const;
  void ListFeatures(const std::vector<std::string>& feature_files);

  TnetUsage usage_;
  std::string name_;
  std::vector<std::string> words_;
  std::string command_;
  HtkSettings settings_;
  std::string model_name_, transform_name_, scripts_;
  int trace_ = 0, gpu_ = -1;
  bool prints_config_ = false, prints_version_ = false;
  HtkOptions htk_;
  DeviceOptions device_;
  HtkList features_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace senone
