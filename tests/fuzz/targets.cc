// One function for each parser. Its comment says what the parts a, b, c and d of an input are.
#include "fuzz/targets.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <stdexcept>

#include "audio/audio_features.h"
#include "audio/files/audio_reader.h"
#include "base/digest.h"
#include "base/log.h"
#include "cli/run_options.h"
#include "cli/tnet/learning_rule.h"
#include "fuzz/parts.h"
#include "fuzz/sandbox.h"
#include "io/htk/reader.h"
#include "io/htk/settings.h"
#include "io/table_lookup.h"
#include "io/table_writer.h"
#include "io/target_table.h"
#include "language/lexicon.h"
#include "language/units.h"
#include "model/kaldi/kaldi_format.h"
#include "model/kaldi/prototype.h"
#include "model/model_file.h"
#include "model/model_info.h"
#include "model/tnet/tnet_format.h"
#include "nnet/registry.h"
#include "search/search.h"
#include "train/run/checkpoint.h"

namespace senone::fuzz {
namespace {

bool IsAccepted(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void Require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

// Text keeps no NaN's bits, and an empty matrix is written as 0 x 0.
bool HaveSameValues(const HostMatrix& a, const HostMatrix& b) {
  return a.rows == b.rows && std::ranges::equal(a.values, b.values, [](float x, float y) {
           return std::bit_cast<int>(x) == std::bit_cast<int>(y) || (std::isnan(x) && std::isnan(y));
         });
}

void RequireWhole(const HostMatrix& matrix) {
  Require(matrix.rows >= 0 && matrix.cols >= 0 &&
              std::ssize(matrix.values) == std::int64_t{matrix.rows} * matrix.cols,
          "a matrix has as many values as its size says");
}

void RequireWhole(const Posterior* posterior) {
  if (posterior == nullptr) return;
  std::size_t count = 0;
  for (int t = 0; t < posterior->NumFrames(); ++t) count += posterior->Frame(t).size();
  Require(count == posterior->targets.size(), "each target belongs to a frame");
}

void RoundTripMatrix(const HostMatrix& matrix) {
  RequireWhole(matrix);
  for (const char* flags : {"ark:", "ark,t:"}) {
    TableWriter writer(flags + std::string(kCopy));
    writer.Write("key", ViewOf(matrix));
    writer.Commit();
    TableReader reader(flags + std::string(kCopy));
    HostMatrix again;
    Require(reader.NextMatrix(again) && HaveSameValues(matrix, again), "a matrix survives a round trip");
  }
}

// a: an archive. b: a list, which may point into the others.
void Tables() {
  for (const char* table : {"ark,p:a", "scp,p:b"}) {
    HostMatrix last;
    IsAccepted([&] {
      TableReader reader(table);
      for (HostMatrix matrix; reader.NextMatrix(matrix);) last = matrix;
      reader.Finish();
    });
    if (last != HostMatrix()) RoundTripMatrix(last);
  }
  const auto look_up = [](auto&& table, const auto& check) {
    for (const char* key : {"u1", "u2", "u0"}) check(table.Find(key));
    table.Finish();
  };
  const auto whole = [](const Posterior* posterior) { RequireWhole(posterior); };
  const auto any = [](const auto* /*value*/) {};
  IsAccepted([&] { look_up(TableLookup<Posterior>("ark:a", &ValueReader::Alignment), whole); });
  IsAccepted([&] { look_up(TableLookup<Posterior>("ark,s,cs:a", &ValueReader::SparseTargets), whole); });
  IsAccepted([&] { look_up(TableLookup<Posterior>("scp:b", &ValueReader::DenseTargets), whole); });
  IsAccepted([&] { look_up(TableLookup<std::vector<float>>("ark,o:a", &ValueReader::Vector), any); });
  IsAccepted([&] { look_up(TableLookup<std::vector<int>>("ark:a", &ValueReader::IntVector), any); });
  IsAccepted([&] { look_up(TableLookup<float>("ark,s:a", &ValueReader::Float), any); });
}

std::string BytesOf(Model model, ModelFormat format, bool binary) {
  model.format = format;
  WriteModel(model, Components(), {binary}, kCopy);
  return Load(kCopy);
}

// A few bytes can stand for millions of values, which would be slow to write.
void RoundTripModel(const Model& model) {
  constexpr int kWidest = 256;
  const auto layers = AllLayers(model.layers);
  if (layers.empty() || std::ssize(layers) > kWidest || std::ranges::any_of(layers, [](const Layer* layer) {
        return std::max(layer->input_dim, layer->output_dim) > kWidest;
      }))
    return;
  Require(!ModelInfo(model, Components()).empty(), "a model can be described");
  // Kaldi's syntax turns a ParametricRelu with fixed slopes into a Relu, which the same bytes spell.
  const std::string expected = BytesOf(model, ModelFormat::kKaldi, true);
  for (const auto& [format, binary] :
       {std::pair{ModelFormat::kKaldi, true}, {ModelFormat::kKaldi, false}, {ModelFormat::kTnet, false}}) {
    BytesOf(model, format, binary);
    Require(BytesOf(ReadModel(kCopy, Components()), ModelFormat::kKaldi, true) == expected,
            "a model survives a round trip");
  }
}

// `read` takes the part a, whatever it looks like. So does the function that tells the syntaxes apart.
void ReadAndRoundTrip(const std::function<Model(Input&)>& read) {
  Model model;
  Input input("a");
  if (IsAccepted([&] { model = read(input); })) return RoundTripModel(model);
  IsAccepted([] { ReadModel("a", Components()); });
}

void KaldiModel() {
  ReadAndRoundTrip([](Input& input) { return ReadKaldiModel(input, Components()); });
}

void TnetModel() {
  ReadAndRoundTrip([](Input& input) { return ReadTnetModel(input, Components()); });
}

// a: a prototype, which may name the others. The true budget allows 8 GB.
void Prototype() {
  ReadAndRoundTrip(
      [](Input& input) { return ReadPrototype(input, Components(), {1, true, ModelBudget(1 << 12)}); });
}

// a: features. b: a list, of which only the names and ranges count. c: options. d: means and variances.
void Htk() {
  HtkList list;
  HtkOptions options;
  IsAccepted([&] {
    list = HtkList::Read("b");
    list.RequireDistinctKeys();
  });
  IsAccepted([&] { options = HtkOptions::Read("c"); });
  // Work in proportion to these is what they ask for.
  for (int* frames : {&options.margins.before, &options.margins.after}) *frames %= 16;
  for (int& window : options.windows) window = std::min(window, 4);
  for (int& window : options.listed_windows) window = std::min(window, 4);

  list.entries.resize(std::clamp<std::size_t>(list.entries.size(), 1, 3));
  HtkReader reader(list, options);
  for (HtkEntry entry : list.entries) {
    entry.path = entry.path.ends_with(".gz") ? "a.gz" : "a";
    if (entry.path != "a") Store(entry.path, Load("a"));
    HtkFeatures features;
    if (!IsAccepted([&] { features = reader.Read(entry); })) continue;
    RequireWhole(features.frames);
    Output output(kCopy);
    if (!IsAccepted(
            [&] { WriteHtkFile(ViewOf(features.frames), features.period, std::endian::big, output); }))
      continue;
    output.Commit();
    const HtkFeatures again = ReadHtkFile({kCopy, kCopy}, {}, std::endian::big);
    Require(HaveSameValues(features.frames, again.frames) && again.period == features.period,
            "features survive a round trip");
  }
}

// a: an MLF. b: a label map. c: the utterances to look up, as an HTK list.
void Labels() {
  std::unique_ptr<TargetTable> table;
  HtkList list;
  if (!IsAccepted([&] {
        table = TargetTable::Open("mlf:a", TargetFormat::kAlignment, "b");
        list = HtkList::Read("c");
      }))
    return;
  list.entries.resize(std::min<std::size_t>(list.entries.size(), 4));
  for (const HtkEntry& entry : list.entries) {
    // The range stands in for a file's header.
    const auto [frames, period] = entry.range.value_or(FrameRange{6, kTenMilliseconds});
    const Posterior* found = nullptr;
    IsAccepted([&] { found = table->Find({entry.Key(), entry.logical_name, period}, frames % 1000); });
    RequireWhole(found);
    const auto is_mapped = [&](Target target) {
      return target.id >= 0 && target.id < std::ssize(table->GetTraits().labels);
    };
    Require(
        found == nullptr || (found->NumFrames() <= frames && std::ranges::all_of(found->targets, is_mapped)),
        "labels are in the map and within the utterance");
  }
}

// Gives the JSON text in b and the matrices in c the header and the checksum of a checkpoint.
void SealCheckpoint() {
  const std::string text = Load("b");
  Output output(kCopy);
  ValueWriter writer(output, /*binary=*/true);
  writer.Token("<SenoneCheckpoint>");
  writer.Int(1);
  writer.Int(static_cast<int>(text.size()));
  output.Write(text + Load("c").erase(0, 2));
  Digest digest;
  digest.Add(text);
  Input matrices("c");
  ValueReader reader(matrices);
  for (HostMatrix matrix; IsAccepted([&] { reader.Matrix(matrix); });) {
    digest.Add(std::array{matrix.rows, matrix.cols});
    digest.Add(matrix.values);
  }
  writer.Token(digest.Hex());
  output.Commit();
}

// a: a checkpoint. b and c: the contents of another.
void Checkpoints() {
  SealCheckpoint();
  for (const char* name : {kCopy, "a"}) {
    Checkpoint checkpoint;
    if (!IsAccepted([&] { checkpoint = ReadCheckpoint(name); })) continue;
    Require(checkpoint.BestRecord().epoch >= 0 && !MetricsLines(checkpoint.history, Objective::kXent).empty(),
            "a checkpoint has a history");
    WriteCheckpoint(checkpoint, kCopy);
    const std::string expected = Load(kCopy);
    WriteCheckpoint(ReadCheckpoint(kCopy), kCopy);
    Require(Load(kCopy) == expected, "a checkpoint survives a round trip");
  }
}

// a: an ARPA file or sentences, plain or gzipped. A model that is accepted must be fit for a search.
void LanguageModel() {
  Grammar grammar;
  if (!IsAccepted([&] { grammar = ReadLanguageModel("a"); })) return;
  for (int state = 0; state < std::ssize(grammar.states); ++state) {
    Require(grammar.states[state].backoff < state, "a state backs off to an earlier one");
    for (const Grammar::Arc& arc : grammar.ArcsOf(state))
      Require(std::isfinite(arc.score) && arc.next < std::ssize(grammar.states),
              "an arc has a score and a state");
  }
  std::vector<Spelling> spellings(grammar.vocabulary.Size());
  for (int word = 0; word < std::ssize(spellings); ++word)
    spellings[word] = {word, std::vector(1 + word % 2, 1), 0, "w"};
  const SearchGraph graph(HmmTable(Units({Topology::kChain, {"sil", "a"}})), grammar, std::move(spellings));
  Search search(graph, {.max_active = 20});
  search.Advance(HostMatrix::Zeros(4, graph.Hmms().NumOutputs()));
  Require(std::isfinite(search.Finish().score), "a search finds a path");
}

// a: a --config file of nnet-train's, which may name others. b: a configuration file of TNet's.
void Options() {
  IsAccepted([] {
    const std::array arguments{"nnet-train", "--print-args=false", "--config=a"};
    CommandLine command_line({arguments[0]}, arguments.size(), arguments.data());
    RunOptions options;
    options.Register(command_line);
    try {
      command_line.Parse(0, 0);
    } catch (const Exit&) {
      return;
    }
    options.Check("-");
  });
  IsAccepted([] {
    HtkSettings settings;
    HtkOptions features;
    TnetLearningRule rule;
    features.Register(settings);
    settings.Add({"LEARNINGRATE"}, &rule.learning_rate, 0, 1);
    settings.Add({"LEARNRATEFACTORS"}, "",
                 [&](const std::string& text) { rule.factors = ParseRateFactors(text); });
    settings.ReadFile("b", "TNET");
    settings.Apply();
    if (!features.means.mask.empty()) features.means.PathFor("data/speaker1/u1.fea");
  });
}

// a: a lexicon. b: a run's units.
void Lexicons() {
  Lexicon lexicon;
  if (IsAccepted([&] { lexicon = Lexicon("a"); })) {
    Store(kCopy, lexicon.Text());
    Require(Lexicon(kCopy) == lexicon, "a lexicon survives a round trip");
    for (const auto& [word, pronunciations] : lexicon.Words())
      Require(lexicon.Match(word) == &word, "a word matches itself");
  }
  std::optional<Units> units;
  if (!IsAccepted([&] { units = ReadUnits("b"); }) || !units) return;
  Store(kCopy, UnitsText(*units));
  Require(ReadUnits(kCopy).GetInventory() == units->GetInventory(), "units survive a round trip");
}

// a: a recording, or an archive of them. b: a wav.scp, which may point into it. c: segments. d: a front end.
void Audio() {
  IsAccepted([] {
    const FrontEnd front_end = FrontEnd::Read("d");
    Store(kCopy, front_end.Text());
    Require(FrontEnd::Read(kCopy) == front_end, "a front end survives a round trip");
  });
  // A few compressed bytes can stand for hours of silence, so only the start is decoded.
  constexpr int kMostBlocks = 20;
  IsAccepted([] {
    AudioReader reader("a");
    for (int block = 0; block < kMostBlocks && reader.NextBlock(); ++block)
      Require(AllFinite(reader.Samples()), "samples are finite");
  });
  for (const char* segments : {"", "c"}) {
    IsAccepted([&] {
      AudioList list = AudioList::Read("b", segments);
      for (AudioList::Utterance& utterance : list.utterances) {
        if (utterance.end < 0 || utterance.end > 1) utterance.end = 1;
        if (utterance.start >= utterance.end) utterance.start = 0;
      }
      const auto reader = OpenAudioFeatures(std::move(list), {.sample_rate = 8000}, /*threads=*/1);
      for (HostMatrix features; reader->NextMatrix(features);) {
        RequireWhole(features);
        Require(features.rows > 0 && AllFinite(features.values), "an utterance has finite features");
      }
    });
  }
}

}  // namespace

std::function<void()> TargetNamed(std::string_view name) {
  const std::map<std::string_view, void (*)()> targets{{"tables", Tables},
                                                       {"kaldi_model", KaldiModel},
                                                       {"tnet_model", TnetModel},
                                                       {"prototype", Prototype},
                                                       {"htk", Htk},
                                                       {"mlf", Labels},
                                                       {"lexicon", Lexicons},
                                                       {"audio", Audio},
                                                       {"arpa", LanguageModel},
                                                       {"checkpoint", Checkpoints},
                                                       {"options", Options}};
  if (!targets.contains(name)) Fail("SENONE_FUZZ_TARGET is '{}', which is no target", name);
  return targets.at(name);
}

}  // namespace senone::fuzz
