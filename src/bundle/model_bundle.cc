#include "bundle/model_bundle.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "bundle/kaldi_moments.h"
#include "bundle/load_model.h"
#include "bundle/run_files.h"
#include "io/table_specifier.h"
#include "io/text_table.h"
#include "io/unzipped.h"
#include "io/value_reader.h"
#include "io/value_writer.h"
#include "language/arpa.h"
#include "model/model_edits.h"
#include "model/model_file.h"
#include "nnet/priors.h"
#include "nnet/registry.h"

namespace senone {
namespace {

namespace fs = std::filesystem;

bool ChangesNothing(const Model& transform) {
  return std::ranges::all_of(transform.layers, [](const Layer& layer) {
    return layer.Is("Splice") && layer.indices == std::vector{0};
  });
}

// The folder of a file that has the name `expected`.
std::optional<fs::path> FolderOf(const fs::path& file, std::string_view expected) {
  if (std::error_code not_a_path; file.filename() != expected || !exists(file, not_a_path))
    return std::nullopt;
  return fs::absolute(file).parent_path();
}

std::string NetworkOfRun(const std::string& directory) {
  if (HasFile(directory, kFinalModel)) return FileIn(directory, kFinalModel);
  if (HasFile(directory, kCheckpoint))
    Fail("{} has no {}, as its run is unfinished; repeat its command to resume it", directory, kFinalModel);
  Fail("{} is a directory, but not a run's: it has no {}", directory, kFinalModel);
}

std::vector<float> ReadCounts(const std::string& name) {
  std::vector<float> counts;
  ReadWholeInput(name, [&](ValueReader& reader) { counts = reader.Vector(); });
  return counts;
}

void ReadCountsOfRun(const fs::path& run, ModelBundle& bundle) {
  const char* name = HasFile(run, kKaldiPriorCounts) ? kKaldiPriorCounts : kClassCounts;
  if (!HasFile(run, name)) return;
  bundle.counts_name = FileIn(run, name);
  bundle.class_counts = WithUnseenClassesNeutral(ReadCounts(bundle.counts_name));
  WithContext(bundle.counts_name, [&] { return TotalOfCounts(bundle.class_counts); });
}

HostMatrix ReadMoments(const fs::path& run, int dim) {
  if (!HasFile(run, kFeatureMoments)) return MomentsAfterKaldiCmvn(run, dim);
  HostMatrix moments;
  ReadWholeInput(FileIn(run, kFeatureMoments), [&](ValueReader& reader) {
    reader.Matrix(moments);
    if (moments.rows != 2 || moments.cols != dim)
      Fail("the run's feature_moments do not fit its model, which takes {} features", dim);
  });
  return moments;
}

std::map<std::string, std::string> ReadTrainingOptions(const fs::path& run) {
  std::map<std::string, std::string> options;
  if (!HasFile(run, kTrainingOptions)) return options;
  ForEachLine(FileIn(run, kTrainingOptions), [&](std::string_view line) {
    if (const auto equals = line.find('='); equals != std::string_view::npos)
      options.emplace(Trimmed(line.substr(0, equals)), Trimmed(line.substr(equals + 1)));
  });
  return options;
}

Units ReadUnitsOf(const Model& network, const std::string& name) {
  Units units = ReadUnits(name);
  if (network.layers.empty() || units.NumOutputs() != network.OutputDim())
    Fail("{} is for a network with {} outputs, which the {} beside it is not", name, units.NumOutputs(),
         kFinalModel);
  return units;
}

void WriteText(const std::string& name, const std::function<void(ValueWriter)>& write) {
  Output output(name);
  write(ValueWriter(output, /*binary=*/false));
  output.Commit();
}

}  // namespace

ModelBundle ModelBundle::Read(const std::string& model_or_directory, const BundleRequest& request) {
  ModelBundle bundle;
  std::error_code not_a_path;
  bundle.is_whole_run = fs::is_directory(model_or_directory, not_a_path);
  bundle.network_name = bundle.is_whole_run ? NetworkOfRun(model_or_directory) : model_or_directory;
  bundle.network = request.prototype_seed
                       ? ReadOrInitializeModel(bundle.network_name, Components(), *request.prototype_seed)
                       : ReadModel(bundle.network_name, Components());
  if (const auto folder = FolderOf(bundle.network_name, kFinalModel);
      folder && (bundle.is_whole_run || HasFile(*folder, kFinalTransform))) {
    bundle.run = folder;
    bundle.training_options = ReadTrainingOptions(*folder);
    if (request.wants_run_counts && request.class_counts.empty()) ReadCountsOfRun(*folder, bundle);
    if (bundle.is_whole_run && HasFile(*folder, kHtkConfig))
      bundle.htk = HtkOptions::Read(FileIn(*folder, kHtkConfig));
    if (bundle.is_whole_run && HasFile(*folder, kFrontEnd))
      bundle.front_end = FrontEnd::Read(FileIn(*folder, kFrontEnd));
    if (HasFile(*folder, kUnits)) bundle.units = ReadUnitsOf(bundle.network, FileIn(*folder, kUnits));
  }

  const bool takes_own_transform = bundle.is_whole_run && request.feature_transform.empty();
  bundle.transform_name =
      takes_own_transform ? FileIn(model_or_directory, kFinalTransform) : request.feature_transform;
  if (!bundle.transform_name.empty()) bundle.transform = ReadModel(bundle.transform_name, Components());
  if (const auto folder = FolderOf(bundle.transform_name, kFinalTransform);
      folder && !bundle.transform.layers.empty())
    bundle.feature_moments = ReadMoments(*folder, bundle.transform.InputDim());
  if (takes_own_transform && ChangesNothing(bundle.transform)) bundle.transform = {};

  if (!request.class_counts.empty()) {
    bundle.counts_name = request.class_counts;
    bundle.class_counts = ReadCounts(request.class_counts);
  }
  return bundle;
}

ModelBundle ModelBundle::Load(const std::string& model_or_directory, const BundleRequest& request) {
  ModelBundle bundle = Read(model_or_directory, request);
  bundle.network = NonEmpty(std::move(bundle.network), bundle.network_name);
  bundle.CheckTransform();
  return bundle;
}

void ModelBundle::CheckTransform() const {
  if (!transform.layers.empty() && !network.layers.empty() && transform.OutputDim() != network.InputDim()) {
    Fail("the feature transform {} gives {} values a frame, but the model {} takes {}", transform_name,
         transform.OutputDim(), network_name, network.InputDim());
  }
  // Without a transform that keeps the dimension, the network would give wrong scores and no error. Kaldi's
  // scripts may apply theirs in a step of its own, so only nnet-train's runs are held to this.
  if (!transform_name.empty() || !run || !HasFile(*run, kFeatureMoments)) return;
  const Model own = ReadModel(FileIn(*run, kFinalTransform), Components());
  if (ChangesNothing(own) || own.InputDim() != own.OutputDim()) return;
  Fail(
      "{} takes features that have been through {}. Give their directory in place of the model, or name that "
      "feature transform. If the features have been through it already, give a copy of the model under "
      "another name",
      network_name, fs::path(network_name).replace_filename(kFinalTransform).string());
}

HtkOptions ModelBundle::HtkOptionsFor(const std::string& features, const HtkOptions& given) const {
  if (given.keys || !htk.keys || !run || !TableSpecifier::Of(features).htk) return given;
  Log("Reading the features as {} says", FileIn(*run, kHtkConfig));
  return htk;
}

Lexicon ModelBundle::LexiconOfRun() const {
  return run && HasFile(*run, kLexicon) ? Lexicon(FileIn(*run, kLexicon)) : Lexicon();
}

std::optional<Ngrams> ModelBundle::NgramsOfRun() const {
  if (!run || !HasFile(*run, kLanguageModel)) return std::nullopt;
  Input file(FileIn(*run, kLanguageModel));
  return WithContext(file.Name(), [&] {
    Input input(Unzipped(file));
    return ReadArpa(input);
  });
}

Model ModelBundle::AsOneModel() && {
  if (!transform.layers.empty()) CheckTransform();
  Freeze(transform.layers);
  transform.format = network.format;
  return Joined(std::move(transform), std::move(network));
}

void ModelBundle::Write(const fs::path& directory) const {
  const auto file = [&](std::string_view name) { return FileIn(directory, name); };
  for (const char* earlier_runs : {kClassCounts, kHtkConfig, kFrontEnd, kUnits, kLexicon, kLanguageModel})
    fs::remove(file(earlier_runs));
  if (front_end) WriteWhole(file(kFrontEnd), front_end->Text());
  if (units) WriteWhole(file(kUnits), UnitsText(*units));
  if (!lexicon.Words().empty()) WriteWhole(file(kLexicon), lexicon.Text());
  if (ngrams) {
    Output output(file(kLanguageModel));
    WriteArpa(*ngrams, output);
    output.Commit();
  }
  if (!class_counts.empty())
    WriteText(file(kClassCounts), [&](ValueWriter writer) { writer.Vector(class_counts); });
  WriteText(file(kFeatureMoments), [&](ValueWriter writer) { writer.Matrix(ViewOf(feature_moments)); });
  if (const std::string keys = htk.keys.value_or(""); !keys.empty()) WriteWhole(file(kHtkConfig), keys);
  std::string lines;
  for (const auto& [name, value] : training_options) lines += fmt::format("{}={}\n", name, value);
  WriteWhole(file(kTrainingOptions), lines);

  // Kaldi's decode.sh needs a transform, so where there is none it gets one that changes nothing.
  const int dim = network.InputDim();
  const Model identity{{Layer{&Components().Find("Splice"), dim, dim, {}, {0}, {}}}, network.format};
  WriteModel(transform.layers.empty() ? identity : transform, Components(), {.binary = false},
             file(kFinalTransform));
  WriteModel(network, Components(), {}, file(kFinalModel));
}

}  // namespace senone
