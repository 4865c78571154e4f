#include "score/forward_tables.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "audio/audio_features.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "io/feature_moments.h"
#include "io/input_files.h"
#include "io/table_reader.h"
#include "io/table_writer.h"
#include "nnet/component.h"
#include "nnet/trimming_forwarder.h"
#include "score/exact_transform.h"
#include "score/forward_utterances.h"

namespace senone {
namespace {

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
  const auto table = OpenFeatures(features, options.htk, options.front_end, options.audio_threads);
  TableReader& reader = *table;
  if (TableSpecifier::Of(scores).htk) {
    reader.LetKeysClash();
  } else if (!reader.Specifier().htk) {
    InputFiles::AllowReplacing(reader.Specifier().name);
  }
  TableWriter writer(scores, options.htk.ByteOrder());
  const Compute compute = open_device();
  const Margins margins = options.htk.margins;
  std::span<const Layer> layers = scorer.model.layers;
  std::optional<ExactTransform> exact;
  int inner_dim = input_dim;
  if (const std::size_t count =
          ExactTransform::CountLayers(layers.first(scorer.transform_layers), compute.precision, margins)) {
    exact.emplace(compute, layers.first(count));
    inner_dim = layers[count - 1].output_dim;
    layers = layers.subspan(count);
  }
  scorer.score.check_finite = compute.device->IsGpu();  // Its host is busy enough with writing.
  SharedParameters parameters;
  const auto forwarder = CreateTrimmingForwarder(*compute.device, compute.precision, margins, inner_dim,
                                                 layers, scorer.score, &parameters);
  std::unique_ptr<PieceForwarder> for_long;
  if (!ObstacleToPieces(layers, {})) {
    for_long = std::make_unique<PieceForwarder>(*compute.device, compute.precision, inner_dim, layers,
                                                PieceOptions{scorer.score, margins}, parameters);
  }
  if (const int stride = TimingOf(layers).stride; stride > 1)
    Log("The model gives one row of scores for every {} frames: {} ms, at 100 frames a second", stride,
        10 * stride);
  scorer.model = {};

  const Stopwatch stopwatch;
  FeatureWatch watch(options.training_moments, reader.Name());
  double speech_seconds = 0;
  const auto prepare = [&](HostMatrix& utterance) {
    watch.Add(utterance);
    speech_seconds +=
        0.01 * std::max(utterance.rows - margins.Total(), 0) * reader.Utterance().period / kTenMilliseconds;
    if (exact) utterance = exact->Apply(std::move(utterance));
  };
  const ForwardVisitor visitor{[&](const UtteranceId& utterance, MatrixView<const float> outputs) {
                                 writer.Write(utterance, outputs);
                               },
                               prepare, for_long.get(), std::bind_front(&TableWriter::WritePiece, &writer)};
  const ForwardCounts counts =
      ForwardUtterances(reader, *forwarder, input_dim, visitor,
                        scorer.score.apply_log ? "logarithms of the model's outputs" : "model's outputs");
  watch.Finish();
  writer.Commit();
  LogSpeed(counts, stopwatch.Seconds(), speech_seconds);
}

}  // namespace senone
