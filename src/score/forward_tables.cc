#include "score/forward_tables.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/log.h"
#include "base/stopwatch.h"
#include "io/feature_moments.h"
#include "io/input_files.h"
#include "io/table_reader.h"
#include "io/table_writer.h"
#include "nnet/component.h"
#include "nnet/trimming_forwarder.h"
#include "score/forward_utterances.h"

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

void LogSpeed(const ForwardCounts& counts, double seconds, double speech_seconds) {
  Log("Done {} files in {:.3g}min, (fps {:.0f})", counts.utterances, seconds / 60,
      static_cast<double>(counts.frames) / seconds);
  if (speech_seconds == 0) return;
  Log("Real-time factor {:.3g}: {:.2f} s for {:.2f} s of speech", seconds / speech_seconds, seconds,
      speech_seconds);
}

}  // namespace

void ForwardTables(Scorer scorer, const ForwardOptions& options, const std::function<Compute()>& open_device,
                   const std::string& features, const std::string& scores) {
  const int input_dim = scorer.input_dim;
  const HostMatrix& moments = options.training_moments;
  if (moments.rows != 0 && (moments.rows != 2 || moments.cols != input_dim))
    Fail("the run's feature_moments do not fit its model, which takes {} features", input_dim);
  TableReader reader(features, options.htk);
  if (TableSpecifier::Of(scores).htk) {
    reader.LetKeysClash();
  } else if (!reader.Specifier().htk) {
    InputFiles::AllowReplacing(reader.Specifier().name);
  }
  TableWriter writer(scores, options.htk.ByteOrder());
  const Compute compute = open_device();
  const Margins margins = options.htk.margins;
  const std::span<const Layer> layers = scorer.model.layers;
  scorer.score.check_finite = compute.device->IsGpu();  // Its host is busy enough with writing.
  SharedParameters parameters;
  const auto forwarder = CreateTrimmingForwarder(*compute.device, compute.precision, margins, input_dim,
                                                 layers, scorer.score, &parameters);
  std::unique_ptr<PieceForwarder> for_long;
  if (!ObstacleToPieces(layers, {})) {
    for_long = std::make_unique<PieceForwarder>(*compute.device, compute.precision, input_dim, layers,
                                                PieceOptions{scorer.score, margins}, parameters);
  }
  scorer.model = {};

  const Stopwatch stopwatch;
  FeatureWatch watch(options.training_moments);
  double speech_seconds = 0;
  const auto see_features = [&](const HostMatrix& utterance) {
    watch.Add(utterance, reader.Name());
    speech_seconds +=
        0.01 * std::max(utterance.rows - margins.Total(), 0) * reader.Utterance().period / kTenMilliseconds;
  };
  const ForwardVisitor visitor{[&](const UtteranceId& utterance, MatrixView<const float> outputs) {
                                 writer.Write(utterance, outputs);
                               },
                               see_features, for_long.get(),
                               std::bind_front(&TableWriter::WritePiece, &writer)};
  const ForwardCounts counts =
      ForwardUtterances(reader, *forwarder, input_dim, visitor,
                        scorer.score.apply_log ? "logarithms of the model's outputs" : "model's outputs");
  watch.Finish(reader.Name());
  writer.Commit();
  LogSpeed(counts, stopwatch.Seconds(), speech_seconds);
}

}  // namespace senone
