#include "recognition/word_stream.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "bundle/run_files.h"
#include "cumatrix/host_rows.h"

namespace senone {
namespace {

Decoder DecoderOfRun(const std::string& directory, const SpeechModel& model, DecoderOptions options) {
  if (options.lm.empty() && options.phrases.empty()) {
    if (!HasFile(directory, kLanguageModel))
      Fail("{} has no {}; give a language model or phrases", directory, kLanguageModel);
    options.lm = FileIn(directory, kLanguageModel);
  }
  options.added_words = model.added_words;
  return {model.units, model.lexicon, options};
}

}  // namespace

Transcriber::Transcriber(const std::string& directory, const TranscriberOptions& options)
    : model_(SpeechModel::Load(directory, options.model)),
      decoder_(DecoderOfRun(directory, model_, options.decoder)),
      pause_rows_(static_cast<int>(std::ceil(options.pause / model_.row_seconds))) {
  model_.lexicon = {};  // The decoder's graph has what it needs of it.
}

WordStream::WordStream(const Transcriber& transcriber)
    : model_(transcriber.model_),
      decoder_(transcriber.decoder_),
      pause_rows_(transcriber.pause_rows_),
      network_state_(model_.network->Any().Start()),
      search_(decoder_.NewSearch()) {}

void WordStream::Start(int sample_rate) {
  CheckSampleRate(sample_rate);
  features_ = std::make_unique<FeatureStream>(model_.filterbank, model_.front_end.sample_rate, sample_rate);
  sample_rate_ = sample_rate;
  num_samples_ = first_row_ = 0;
}

void WordStream::Push(std::span<const float> samples, const Receiver& receive) {
  constexpr std::size_t kMostAtOnce = 1 << 13;
  while (!samples.empty()) {
    const std::span<const float> block = samples.first(std::min(samples.size(), kMostAtOnce));
    samples = samples.subspan(block.size());
    num_samples_ += std::ssize(block);
    features_->Push(block, frames_);
    ScoreWholeChunks(receive);
  }
}

void WordStream::Finish(const Receiver& receive) {
  features_->Finish(frames_);
  ScoreWholeChunks(receive);
  if (const HostMatrix rest = std::exchange(frames_, {}); rest.rows > 0)
    Advance(model_.network->Push(network_state_, ViewOf(rest)), receive);
  Advance(model_.network->Finish(network_state_), receive);
  EndUtterance(receive);
}

// How a matrix product rounds depends on its size, so the network always takes the same pieces. Longer ones
// would be faster, and delay the words more.
void WordStream::ScoreWholeChunks(const Receiver& receive) {
  constexpr int kChunkFrames = 24;
  while (frames_.rows >= kChunkFrames) {
    const HostMatrix scores =
        model_.network->Push(network_state_, ViewOf(std::as_const(frames_)).Rows(0, kChunkFrames));
    DropFirstRows(kChunkFrames, frames_);
    Advance(scores, receive);
  }
}

void WordStream::Advance(const HostMatrix& scores, const Receiver& receive) {
  for (int row = 0; row < scores.rows; ++row) {
    search_.Advance(scores.Row(row));
    TakeSettled();
    if (HasPaused()) EndUtterance(receive);
  }
  // A phrase counts only once it is whole.
  if (!settled_.empty() && !decoder_.HasPhrases()) receive(InSeconds(std::exchange(settled_, {})), false);
}

void WordStream::TakeSettled() {
  const Hypothesis taken = search_.TakeSettled();
  for (const TimedWord& word : taken.words) {
    settled_.push_back(word);
    end_of_settled_ = word.end;
  }
}

bool WordStream::HasPaused() const {
  if (pause_rows_ == 0) return false;
  std::optional<int> end_of_sound = search_.StartOfBlanks();
  if (search_.IsInPause()) {
    const std::vector<TimedWord> unsettled = search_.Unsettled().words;
    end_of_sound = unsettled.empty() ? end_of_settled_ : unsettled.back().end;
  }
  return end_of_sound && search_.NumFrames() - *end_of_sound >= pause_rows_;
}

void WordStream::EndUtterance(const Receiver& receive) {
  const int rows = search_.NumFrames();
  const SearchResult result = search_.Finish();
  std::vector<TimedWord> words = std::exchange(settled_, {});
  words.insert(words.end(), result.hypothesis.words.begin(), result.hypothesis.words.end());
  if (decoder_.HasPhrases() && !result.is_complete) words.clear();
  const bool has_received = std::exchange(end_of_settled_, {}).has_value() && !decoder_.HasPhrases();
  const std::vector<TimedText> texts = InSeconds(words);
  first_row_ += rows;
  if (has_received || !texts.empty()) receive(texts, true);
}

std::vector<TimedText> WordStream::Unsettled() const {
  std::vector<TimedWord> words = settled_;
  const Hypothesis guess = search_.Unsettled();
  words.insert(words.end(), guess.words.begin(), guess.words.end());
  return InSeconds(words);
}

std::vector<TimedText> WordStream::InSeconds(std::span<const TimedWord> words) const {
  std::vector<TimedText> texts;
  for (const auto& [word, begin, end, confidence] : words) {
    texts.push_back(
        model_.InSeconds(decoder_.Graph().Words()[word], first_row_ + begin, first_row_ + end, Seconds()));
    texts.back().confidence = confidence;
  }
  return texts;
}

}  // namespace senone
