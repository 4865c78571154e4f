#include "search/decoder.h"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/text.h"
#include "io/for_each_matrix.h"
#include "search/posterior_check.h"

namespace senone {
namespace {

Grammar GrammarOf(const Lexicon& lexicon, const DecoderOptions& options) {
  if (!options.lm.empty() && !options.phrases.empty()) Fail("give either --lm or --phrases, not both");
  if (!options.lm.empty()) return ReadLanguageModel(options.lm);
  if (!options.phrases.empty()) return ReadPhrases(options.phrases);
  std::vector<std::string> words;
  for (const auto& [word, pronunciations] : lexicon.Words()) words.push_back(word);
  return WordLoop(words);
}

SearchGraph GraphOf(const Units& units, const Lexicon& lexicon, const DecoderOptions& options) {
  const Grammar grammar = GrammarOf(lexicon, options);
  const std::string source = !options.lm.empty()        ? options.lm
                             : !options.phrases.empty() ? options.phrases
                                                        : "the lexicon";
  auto [graph, missing] =
      WithContext(source, [&] { return BuildRecognitionGraph(grammar, Speller(units, lexicon)); });
  if (!missing.empty()) {
    const char* reason =
        units.GetInventory().letters ? "a letter that the model lacks" : "no entry in the lexicon";
    if (!options.phrases.empty()) Fail("{}: the word {} has {}", source, Quoted(missing[0]), reason);
    Warn("{}: left out {} words with {}, such as {}", source, missing.size(), reason, Quoted(missing[0]));
  }
  return std::move(graph);
}

SearchOptions SearchOptionsOf(const Units& units, int num_words, const DecoderOptions& options) {
  // A model of frames counts each frame as independent evidence, so its scores are about ten times too sharp.
  const bool is_frame_model = units.GetInventory().topology == Topology::kThreeStates;
  SearchOptions defaults;
  if (options.lm.empty()) {
    defaults.word_penalty = is_frame_model ? 30 : std::log(std::max(num_words, 2));
  } else {
    defaults = {.beam = 15, .acoustic_scale = is_frame_model ? 0.1F : 1, .silence_probability = 0.2F};
  }
  return {.beam = options.beam.value_or(defaults.beam),
          .max_active = options.max_active,
          .acoustic_scale = options.acoustic_scale.value_or(defaults.acoustic_scale),
          .word_penalty = options.word_penalty.value_or(defaults.word_penalty),
          .silence_probability = options.silence_probability.value_or(defaults.silence_probability)};
}

// Threads that take utterances from a queue, each with a search of its own.
class DecodingThreads {
 public:
  DecodingThreads(const Decoder& decoder, int count) : decoder_(decoder), count_(count) {}

  std::future<Hypothesis> Submit(HostMatrix frames) {
    Task task([this, frames = std::move(frames)](std::optional<Search>& search) {
      if (!search) search.emplace(decoder_.NewSearch());
      search->Advance(frames);
      return decoder_.Finish(*search);
    });
    std::future<Hypothesis> result = task.get_future();
    if (std::ssize(threads_) < count_)
      threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    has_tasks_.notify_one();
    return result;
  }

 private:
  using Task = std::packaged_task<Hypothesis(std::optional<Search>&)>;

  void Work(const std::stop_token& stop) {
    for (std::optional<Search> search; !stop.stop_requested();) {
      std::unique_lock lock(mutex_);
      if (!has_tasks_.wait(lock, stop, [&] { return !tasks_.empty(); })) return;
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task(search);
    }
  }

  const Decoder& decoder_;
  int count_;
  std::mutex mutex_;
  std::condition_variable_any has_tasks_;
  std::deque<Task> tasks_;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace

Decoder::Decoder(const Units& units, const Lexicon& lexicon, const DecoderOptions& options)
    : graph_(GraphOf(units, lexicon, options)),
      search_options_(SearchOptionsOf(units, graph_.Words().Size(), options)),
      has_phrases_(!options.phrases.empty()) {}

Hypothesis Decoder::Finish(Search& search) const {
  SearchResult result = search.Finish();
  return has_phrases_ && !result.is_complete ? Hypothesis{} : std::move(result.hypothesis);
}

int Decoder::DecodeTable(const std::string& rspecifier, int num_threads, const Report& report) const {
  // So many wait for each thread that a long utterance holds up no others.
  const std::size_t most_pending = 4 * static_cast<std::size_t>(num_threads) - 2;
  DecodingThreads threads(*this, num_threads);
  std::deque<std::pair<std::string, std::future<Hypothesis>>> pending;
  const auto report_until = [&](std::size_t size) {
    for (; pending.size() > size; pending.pop_front())
      report(pending.front().first, pending.front().second.get());
  };
  const int count = ForEachMatrix(rspecifier, [&](const std::string& utterance, HostMatrix& frames) {
    if (frames.rows > 0) RequireOutputs(graph_.Hmms(), frames.cols);
    RefusePosteriors(frames);
    pending.emplace_back(utterance, threads.Submit(std::exchange(frames, {})));
    report_until(most_pending - 1);
  });
  report_until(0);
  return count;
}

}  // namespace senone
