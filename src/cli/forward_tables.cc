#include "cli/forward_tables.h"

#include <chrono>
#include <utility>

#include "base/log.h"
#include "cli/forward_utterances.h"
#include "io/feature_moments.h"
#include "io/table_reader.h"
#include "io/table_writer.h"
#include "nnet/trimming_forwarder.h"

namespace senone {
namespace {

// Warns once if the features are unlike the training data's, as soon as there are enough of them to tell.
class FeatureWatch {
 public:
  explicit FeatureWatch(const HostMatrix& trained) : trained_(trained), done_(trained.rows == 0) {}

  void Add(const HostMatrix& features, const std::string& source) {
    constexpr int kPlenty = 3000;
    if (!done_) seen_.Add(features);
    if (seen_.Frames() >= kPlenty) Finish(source);
  }

  void Finish(const std::string& source) {
    constexpr int kFewest = 50;
    if (std::exchange(done_, true) || seen_.Frames() < kFewest) return;
    if (const auto mismatch = DescribeMismatch(seen_.Summary(), trained_)) {
      Warn(
          "the features in {} are far from those that the model was trained on: {}. Were both normalised "
          "(CMVN) alike?",
          source, *mismatch);
    }
  }

 private:
  const HostMatrix& trained_;
  FeatureMoments seen_;
  bool done_;
};

}  // namespace

void ForwardTables(Scorer scorer, const ForwardOptions& options, const DeviceOptions& device,
                   const std::string& features, const std::string& scores) {
  const int input_dim = scorer.input_dim;
  const HostMatrix& moments = options.training_moments;
  if (moments.rows != 0 && (moments.rows != 2 || moments.cols != input_dim))
    Fail("the run's feature_moments do not fit its model, which takes {} features", input_dim);
  TableReader reader(features, options.htk);
  TableWriter::HtkOutput htk_output{options.htk.ByteOrder(), options.inputs};
  if (TableSpecifier::Of(scores).htk) {
    reader.LetKeysClash();
    reader.ListFiles(htk_output.inputs);
  }
  TableWriter writer(scores, std::move(htk_output));
  const Compute compute = device.Open();
  const auto forwarder = CreateTrimmingForwarder(*compute.device, compute.precision, options.htk.margins,
                                                 input_dim, scorer.model.layers, scorer.score);
  scorer.model = {};

  const auto start = std::chrono::steady_clock::now();
  FeatureWatch watch(options.training_moments);
  const auto [utterances, frames] =
      ForwardUtterances(reader, *forwarder, input_dim,
                        {[&](const UtteranceId& utterance, MatrixView<const float> outputs) {
                           writer.Write(utterance, outputs);
                         },
                         [&](const HostMatrix& utterance) { watch.Add(utterance, reader.Name()); }},
                        scorer.score.apply_log ? "logarithms of the model's outputs" : "model's outputs");
  watch.Finish(reader.Name());
  writer.Commit();
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  Log("Done {} files in {:.3g}min, (fps {:.0f})", utterances, seconds / 60,
      static_cast<double>(frames) / seconds);
}

}  // namespace senone
