// Features straight from audio, as a table.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "audio/files/audio_list.h"
#include "audio/files/recording_features.h"
#include "audio/front_end.h"
#include "io/table_reader.h"

namespace senone {

// `input` is a Kaldi data directory, a wav.scp or one audio file. Utterances come in the order of their list,
// and are the same for any number of threads. Each recording is decoded once. Channels are averaged, and any
// rate is resampled.
//
// An utterance that cannot be read is skipped with a warning, and is in TableReader::Skipped; if most are,
// that is an Error. Under a KeepOnly filter nothing is read ahead, and only recordings with a wanted
// utterance are opened.
std::unique_ptr<TableReader> OpenAudioFeatures(const std::string& input, const FrontEnd& front_end,
                                               int threads);
std::unique_ptr<TableReader> OpenAudioFeatures(AudioList list, const FrontEnd& front_end, int threads,
                                               const AudioOptions& options = {});

// A table of features or, for a model that has a front end, audio.
std::unique_ptr<TableReader> OpenFeatures(const std::string& input, const HtkOptions& htk,
                                          const std::optional<FrontEnd>& front_end, int threads);

// Whether an argument names such an input, and not a table.
bool IsAudioInput(const std::string& argument);

// The commonest rate among some recordings from all over the input; the higher one of a tie.
int UsualSampleRate(const std::string& input);

}  // namespace senone
