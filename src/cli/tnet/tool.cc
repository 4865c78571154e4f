#include "cli/tnet/tool.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "bundle/model_bundle.h"
#include "cli/tnet/arguments.h"
#include "io/input_files.h"
#include "io/output.h"
#include "model/model_file.h"
#include "nnet/registry.h"

namespace senone {
namespace {

// Hides all other GPUs from CUDA, which has not been loaded yet.
void SelectGpu(int index) {
  constexpr const char* kVariable = "CUDA_VISIBLE_DEVICES";
  std::string chosen = std::to_string(index);
  if (const char* visible = std::getenv(kVariable)) {
    const std::vector<std::string> gpus = Split(visible, ',');
    if (index >= std::ssize(gpus)) Fail("GPUSELECT is {}, but {} is '{}'", index, kVariable, visible);
    chosen = gpus[index];
  }
  setenv(kVariable, chosen.c_str(), /*replace=*/1);
}

}  // namespace

int TnetTool::Run(const TnetUsage& usage, int argc, const char* const* argv,
                  const std::function<void(TnetTool&)>& body) {
  constexpr int kKaldiErrorStatus = 255, kErrorStatus = 1, kUsageStatus = 255;
  const std::string name = usage.program + (usage.device == TnetDevice::kGpu ? "Cu" : "");
  const int status = RunProgram({name}, argc, argv, [&](const CommandLine& command_line) {
    TnetTool tool(usage, name, {argv + 1, argv + argc}, command_line.Text());
    body(tool);
  });
  if (argc == 1) return kUsageStatus;
  return status == kKaldiErrorStatus ? kErrorStatus : status;
}

TnetTool::TnetTool(TnetUsage usage, std::string name, std::vector<std::string> words, std::string command)
    : usage_(std::move(usage)),
      name_(std::move(name)),
      words_(std::move(words)),
      command_(std::move(command)) {
  if (!IsForGpu()) device_ = {.use_gpu = UseGpu::kNo, .precision = Precision::kFp32, .num_threads = 1};
  settings_.Add({"PRINTCONFIG", "Print the keys that were given", 'D'}, &prints_config_);
  settings_.Add({"PRINTVERSION", "Print the version", 'V'}, &prints_version_);
  settings_.Add(
      {"TRACE", "The sum of 1 for progress, 2 for a dot for each utterance, and 4 for the time spent waiting",
       'T'},
      &trace_, 0, 0xffff);
  settings_.Add({"SOURCEMMF", "The model", 'H'}, &model_name_);
  settings_.Add({"SCRIPT", "Lists of feature files, joined by commas; -S may be repeated", 'S'}, &scripts_);
}

void TnetTool::Print(const std::string& text) { WriteWhole("-", text); }

void TnetTool::AddFeatureTransform() {
  settings_.Add({"FEATURETRANSFORM", "A model that is applied first, and not trained"}, &transform_name_);
}

std::string TnetTool::Help() const {
  return fmt::format(
      "{1}\n\nUsage:   {0} [options] [feature files]\nExample: {0} {2}\n\n"
      "Options are -X VALUE or --KEY=VALUE. In a -C file, a key may have the prefix {3}:\n{4}",
      name_, usage_.description, usage_.example, usage_.prefix, TnetOptionHelp(settings_));
}

void TnetTool::Parse() {
  constexpr int kMostThreads = 1024;
  settings_.Add({"THREADS", "CPU threads; 0 for one on each core that may be used"}, &device_.num_threads, 0,
                kMostThreads);
  settings_.AddChoice<Precision>(
      {"PRECISION", std::string("Of products: fp32, tf32 or bf16") +
                        (IsForGpu() ? " (default: bf16 on GPUs from Ampere on, else fp32)" : "")},
      &device_.precision,
      {{"fp32", Precision::kFp32}, {"tf32", Precision::kTf32}, {"bf16", Precision::kBf16}});
  if (IsForGpu())
    settings_.Add({"GPUSELECT", "The GPU's number; -1 for that with the most free memory"}, &gpu_, -1, 1023);
  htk_.Register(settings_);
  const std::string version = fmt::format("{} (Senone) {}\n", name_, Version());
  if (words_.empty()) {
    fmt::print(stderr, "{}", Help());
    throw Exit{1};
  }
  if (words_[0] == "--help" || words_[0] == "--version" || words_ == std::vector<std::string>{"-V"}) {
    Print(words_[0] == "--help" ? Help() : version);
    throw Exit{0};
  }

  const TnetArguments arguments = ParseTnetArguments(words_, settings_);
  if (arguments.echo) Print(command_ + "\n");
  for (const std::string& file : arguments.config_files) settings_.ReadFile(AsInput(file), usage_.prefix);
  settings_.Apply();
  if (prints_config_) PrintConfig();
  if (prints_version_) Print(version);
  if (model_name_.empty()) Fail("no model is given; name one with -H");
  ListFeatures(arguments.feature_files);
}

void TnetTool::PrintConfig() const {
  std::string text;
  for (const auto& [key, value] : settings_.Values())
    text += fmt::format("{:32} = {}\n", fmt::format("{}:{}", usage_.prefix, key), value.text);
  Print(text);
}

void TnetTool::ListFeatures(const std::vector<std::string>& feature_files) {
  if (feature_files.empty() && scripts_.empty()) Fail("no features are given; name a list of them with -S");
  features_.name = scripts_.empty() ? "the command line" : scripts_;
  std::ranges::transform(feature_files, std::back_inserter(features_.entries), HtkEntry::Of);
  for (const std::string& script : Split(scripts_, ',')) {
    if (!script.empty())
      std::ranges::move(HtkList::Read(AsInput(script)).entries, std::back_inserter(features_.entries));
  }
  ListHtkFiles(features_, htk_);
}

std::string TnetTool::AsInput(const std::string& path) {
  InputFiles::Add(std::string(Trimmed(path)));
  return Input::NameOfFile(path);
}

std::string TnetTool::AsOutput(const std::string& path) {
  std::string name = Output::NameOfFile(path);
  Output::CheckWritable(name);
  return name;
}

TnetTool::Models TnetTool::ReadModels() const {
  if (Traces(kProgress)) Print(fmt::format("Reading {}\n", model_name_));
  ModelBundle model =
      ModelBundle::Load(AsInput(model_name_), {.feature_transform = AsInput(transform_name_)});
  return {std::move(model.transform), std::move(model.network)};
}

std::unique_ptr<TableReader> TnetTool::OpenFeatures() const {
  auto reader = std::make_unique<TableReader>(features_, htk_);
  reader->LetKeysClash();
  return reader;
}

Compute TnetTool::OpenDevice() {
  if (gpu_ >= 0) SelectGpu(gpu_);
  Compute compute = device_.Open();
  if (IsForGpu() && !compute.device->IsGpu()) Warn("no GPU can be used here, so {} runs on the CPU", name_);
  start_ = std::chrono::steady_clock::now();
  return compute;
}

void TnetTool::PrintFinished(const std::string& title, std::int64_t frames, bool spaced) const {
  constexpr double kFramesInASecondOfSpeech = 100;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  const double rate = static_cast<double>(frames) / seconds, real_time = kFramesInASecondOfSpeech / rate;
  Print(fmt::format("===== {} FINISHED ( {:g}s ) {} =====\n", title, seconds,
                    spaced ? fmt::format("[ FPS: {:g} RT: {:g} ]", rate, real_time)
                           : fmt::format("[FPS:{:g},RT:{:g}]", rate, real_time)));
}

}  // namespace senone
