#include "train/single_epoch.h"

#include <cmath>

#include "base/log.h"
#include "io/output.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "train/kaldi_report.h"

namespace senone {

void RunSingleEpoch(Job& job, const SingleEpochOptions& options) {
  const bool training = options.pass.training;
  BatchOptions batching = job.Checked(options.batching);
  batching.shuffle = batching.shuffle && training;

  Log("{} STARTED", training ? "TRAINING" : "CROSS-VALIDATION");
  ExampleReader reader(options.data, job.Shape());
  if (training) Output::CheckWritable(options.model_out);
  ProgressLosses progress(options.report_frames);
  const EpochResult result = RunEpoch(job.GetTrainer(), job.OpenCorpus(WindowsOf(reader)), batching,
                                      options.pass, std::ref(progress));

  if (!training && !std::isfinite(result.Loss())) Fail("the model's outputs hold NaN or infinity");
  if (training) {
    if (!std::isfinite(result.Loss()) || !job.FetchModel()) FailDiverged(options.pass.learn_rate);
    WriteModel(job.GetModel(), Components(), {.binary = options.binary}, options.model_out);
  }
  const UtteranceCounts& counts = reader.Counts();
  Log("Done {} files, {} with no tgt_mats, {} with other errors. [{}, {}, {:.3g} min, processing {:.0f} "
      "frames per sec]",
      counts.used, counts.without_targets, counts.with_other_errors,
      training ? "TRAINING" : "CROSS-VALIDATION", batching.shuffle ? "RANDOMIZED" : "NOT-RANDOMIZED",
      result.seconds / 60, result.FramesPerSecond());
  const DataShape& shape = job.Shape();
  Log("{}", shape.tasks.empty()
                ? KaldiLossReport(result.totals, {shape.objective, shape.num_outputs}, progress)
                : KaldiMultitaskReport(job.GetTrainer().TakenByTask(), shape.tasks, progress));
}

}  // namespace senone
