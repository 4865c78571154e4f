#pragma once

#include <memory>

#include "audio/files/audio_list.h"
#include "audio/files/recording_features.h"
#include "audio/front_end.h"
#include "io/matrix_source.h"

namespace senone {

// What OpenAudioFeatures reads from.
std::unique_ptr<MatrixSource> MakeAudioSource(AudioList list, const FrontEnd& front_end,
                                              const AudioOptions& options, int threads);

}  // namespace senone
