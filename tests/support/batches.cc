#include "support/batches.h"

#include <algorithm>

#include "support/matrices.h"

namespace senone {

BatchRows BatchRows::Full(BatchShape shape) {
  BatchRows batch{shape, {}};
  for (int t = 0; t < shape.steps; ++t)
    batch.rows.insert(batch.rows.end(), shape.streams, {.position = {t, shape.steps - 1 - t}, .weight = 1});
  return batch;
}

BatchRows BatchRows::Ragged(BatchShape shape, Random& random, int stride) {
  BatchRows batch{shape, std::vector<FrameRef>(shape.Rows())};
  for (int s = 0; s < shape.streams; ++s) {
    for (int first = 0; first < shape.steps;) {
      const int frames = s == 0 ? shape.steps : RandomInt(random, 1, shape.steps - first);
      const int earlier = shape.continues && first == 0 && s % 2 == 0 ? 5 : 0;
      for (int t = 0; t < frames; ++t)
        batch.rows[(first + t) * shape.streams + s] = {.position = {earlier + t, frames - 1 - t},
                                                       .weight = 1};
      first += RoundUp(frames, stride) + stride * RandomInt(random, 1, 2);
    }
  }
  return batch;
}

BatchRows BatchRows::Above(int stride) const {
  BatchRows above{{0, shape.streams, shape.continues}, {}};
  for (int t = 0; t < shape.steps; t += stride, ++above.shape.steps) {
    for (int s = 0; s < shape.streams; ++s) {
      Position& position = above.rows.emplace_back(rows[t * shape.streams + s]).position;
      if (position.IsFrame()) position = {position.before / stride, position.after / stride};
    }
  }
  return above;
}

std::vector<std::vector<int>> BatchRows::Utterances() const {
  std::vector<std::vector<int>> utterances;
  for (int s = 0; s < shape.streams; ++s) {
    for (int row = s; row < shape.Rows(); row += shape.streams) {
      if (!rows[row].position.IsFrame()) continue;
      if (row == s || rows[row].position.before == 0) utterances.emplace_back();
      utterances.back().push_back(row);
    }
  }
  return utterances;
}

std::vector<int> BatchRows::Frames() const {
  std::vector<int> frames;
  for (int row = 0; row < shape.Rows(); ++row) {
    if (rows[row].position.IsFrame()) frames.push_back(row);
  }
  return frames;
}

BatchOnDevice::BatchOnDevice(Device& device, const BatchRows& batch, std::uint32_t random_key,
                             float update_number, const std::vector<UtteranceRef>& utterances)
    : row_memory_(device),
      utterance_memory_(device),
      step_memory_(device),
      shape_(batch.shape),
      step_(step_memory_.Upload(
          std::vector<StepValues>{{.rows = row_memory_.Upload(batch.rows),
                                   .num_frames = static_cast<int>(batch.Frames().size()),
                                   .last_step = shape_.steps - 1,
                                   .random_key = random_key,
                                   .update_number = update_number,
                                   .utterances = utterance_memory_.Upload(utterances)}})) {}

}  // namespace senone
