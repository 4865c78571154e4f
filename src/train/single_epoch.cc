#include "train/single_epoch.h"

#include <cmath>

#include "base/log.h"
#include "io/output.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "train/epoch.h"

namespace senone {

void RunSingleEpoch(Job& job, const SingleEpochOptions& options) {
  const bool training = options.pass.training;
  BatchOptions batching = job.Checked(options.batching);
  batching.shuffle = batching.shuffle && training;
  if (training) Output::CheckWritable(options.model_out);

  Log("{} STARTED", training ? "TRAINING" : "CROSS-VALIDATION");
  CorpusStream corpus = job.OpenCorpus(options.data);
  const EpochResult result = RunEpoch(
      job.GetTrainer(), [&] { return corpus.Next(); }, batching, options.pass, options.report_frames);

  if (!training && !std::isfinite(result.Loss())) Fail("the model's outputs hold NaN or infinity");
  if (training) {
    if (!std::isfinite(result.Loss()) || !job.FetchModel()) {
      Fail("training diverged to NaN or infinity, so no model was written; lower --learn-rate from {}",
           options.pass.learn_rate);
    }
    WriteModel(job.GetModel(), Components(), {.binary = options.binary}, options.model_out);
  }
  const UtteranceCounts& counts = corpus.Counts();
  Log("Done {} files, {} with no tgt_mats, {} with other errors. [{}, {}, {:.3g} min, processing {:.0f} "
      "frames per sec]",
      counts.used, counts.without_targets, counts.with_other_errors,
      training ? "TRAINING" : "CROSS-VALIDATION", batching.shuffle ? "RANDOMIZED" : "NOT-RANDOMIZED",
      result.seconds / 60, result.FramesPerSecond());
  Log("{}", KaldiLossReport(result, job.Shape().objective, job.Shape().num_outputs));
}

}  // namespace senone
