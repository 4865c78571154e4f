#include "data/training_data.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <set>
#include <sstream>
#include <utility>

#include "audio/audio_features.h"
#include "base/log.h"
#include "data/dealer.h"
#include "data/held_out_speakers.h"
#include "io/feature_moments.h"
#include "io/read_again.h"
#include "nnet/priors.h"

namespace senone {
namespace {

// Those that are empty are not used.
void RequireTablesReadableAgain(std::initializer_list<std::string> tables, const std::string& label_map,
                                std::string_view why) {
  for (const std::string& table : tables) {
    if (!table.empty())
      RequireReadableAgain(IsAudioInput(table) ? table : TableSpecifier::ForReading(table).name, why);
  }
  if (!label_map.empty()) RequireReadableAgain(label_map, why);
}

void CheckTablesThatAreReadAgain(const TrainingDataOptions& options, const Ranks& ranks) {
  const DataOptions& tables = options.tables;
  if (ranks.Count() > 1) {
    RequireTablesReadableAgain(
        {tables.features, options.cv_features, tables.frame_weights, tables.utterance_weights},
        tables.label_map, "each rank reads it");
    // Transcripts are plain files, and have been read by now.
    if (!options.spoken)
      RequireTablesReadableAgain({tables.targets, options.cv_targets}, "", "each rank reads it");
  }
  if (!options.cv_features.empty()) {
    RequireTablesReadableAgain({options.cv_targets.empty() && !options.spoken ? tables.targets : "",
                                tables.frame_weights, tables.utterance_weights},
                               tables.label_map, "it is read again for --cv-features");
  }
}

UtteranceCounts OfAllRanks(Ranks& ranks, const UtteranceCounts& own) {
  UtteranceCounts all{
      ranks.Sum(own.used), ranks.Sum(own.without_targets), ranks.Sum(own.with_other_errors), {}};
  std::string fields;
  for (const auto& [key, reason] : own.skipped)
    fields.append(key).append(1, '\0').append(reason).append(1, '\0');
  for (const std::string& each : ranks.EachList(fields)) {
    std::istringstream stream(each);
    for (SkippedUtterance next;
         std::getline(stream, next.key, '\0') && std::getline(stream, next.reason, '\0');)
      all.skipped.push_back(next);
  }
  return all;
}

// A rank that has seen nothing has 0.
int AgreedDim(Ranks& ranks, int own, const std::string& table) {
  const int most = ranks.Max(own), least = ranks.Min(own == 0 ? most : own);
  if (least != most) Fail("{}: some utterances have the dimension {}, and some {}", table, least, most);
  return most;
}

}  // namespace

// While a corpus moves to the device it is in memory twice, so half the limit is the most that may.
TrainingData::TrainingData(const TrainingDataOptions& options, const DataShape& shape,
                           const std::filesystem::path& directory, const Sharing& sharing)
    : ranks_(*sharing.ranks),
      memory_limit_(options.memory_limit),
      shape_(shape),
      spoken_(options.spoken),
      store_(std::make_unique<ExampleStore>(options.memory_limit / 2, directory)) {
  CheckTablesThatAreReadAgain(options, ranks_);
  std::vector<int> train = ReadTables(options.tables, shape);
  if (!options.cv_features.empty()) {
    DataOptions tables = options.tables;
    tables.features = options.cv_features;
    if (!options.cv_targets.empty()) tables.targets = options.cv_targets;
    DataShape expected = shape_;
    if (!targets_fix_outputs_) expected.num_outputs = shape.num_outputs;
    cv_ = SetOf(ReadTables(tables, expected));
    train_ = SetOf(train);
  } else {
    HoldOut(std::move(train), options.utt2spk);
  }
  if (spoken_ && spoken_->GetAcoustics()) {
    for (const HostMatrix& noise : spoken_->GetAcoustics()->recorded_noises) digest_.Add(noise.values);
  }
  digest_.Add(cv_.own);
  if (sharing.sync != Sync::kNone) digest_.Add(ranks_.Each(std::exchange(digest_, {})));

  bytes_per_frame_ =
      static_cast<double>(ranks_.Sum(store_->Bytes())) / static_cast<double>(train_.frames + cv_.frames);
  least_memory_limit_ = ranks_.Min(memory_limit_);
  if (ranks_.Count() > 1) {
    const auto [fewest, most] = std::ranges::minmax(ranks_.Each(train_.own_frames));
    Log("Each of the {} ranks trains on {} to {} frames", ranks_.Count(), fewest, most);
  }
  if (!store_->IsInMemory()) {
    Log("{} takes {:.1f} MB, over half of --memory-limit, so it is streamed from a copy on disk",
        ranks_.Count() > 1 ? "A rank's share" : "The corpus",
        static_cast<double>(store_->Bytes()) / (1 << 20));
  }
  Summarize();
}

// Returns a number for each utterance that any rank uses, in the table's order.
std::vector<int> TrainingData::ReadTables(DataOptions tables, const DataShape& expected) {
  tables.each_key_once = true;
  if (spoken_) tables.transcripts = &spoken_->GetTranscripts();
  Dealer dealer(ranks_, tables.features);
  ExampleReader reader(tables, expected);
  const bool deals = ranks_.Count() > 1;
  if (deals) {
    reader.KeepOnly([&](const UtteranceId& utterance) { return dealer.Takes(utterance.key); },
                    [&](const std::string& key) { return dealer.MayTake(key); });
    LogAsRank(ranks_.Rank(), Severity::kWarning);  // Only it knows what is wrong with its share.
  }
  std::vector<OwnUtterance> own;
  // One at a time, so that the fingerprint does not depend on any window's size.
  for (Examples one = reader.Read(1); !one.lengths.empty(); one = reader.Read(1)) {
    own.push_back(
        {store_->Size(), deals ? dealer.Count(one.lengths[0]) : std::ssize(own), reader.LastUsed().Name()});
    Keep(one);
    if (spoken_) spoken_->Note(reader.LastUsed().key, one);
  }
  dealer.Finish();
  AgreeOnShape(tables, reader);
  UtteranceCounts counts = reader.Counts();
  SkipWild(tables.features, own, counts);
  if (deals) LogAsRank(ranks_.Rank());
  CheckCounts(reader, counts, own);

  std::vector<std::int64_t> own_places(own.size()), places;
  std::ranges::transform(own, own_places.begin(), &OwnUtterance::place);
  for (const auto& each : ranks_.EachList(own_places)) places.insert(places.end(), each.begin(), each.end());
  std::ranges::sort(places);
  std::vector<int> numbers(places.size(), kNotOwn);
  for (const OwnUtterance& utterance : own)
    numbers[std::ranges::lower_bound(places, utterance.place) - places.begin()] = utterance.number;
  return numbers;
}

// The same set for every seed and number of ranks, so that runs can be compared.
void TrainingData::HoldOut(std::vector<int> numbers, const std::string& utt2spk) {
  if (numbers.size() < 2) Fail("one utterance cannot both train and cross-validate; give --cv-features");
  std::ranges::shuffle(numbers, SeededRandom(0, RandomUse::kHeldOutSet));
  if (!utt2spk.empty()) {
    const std::set<std::string> keys = UtterancesOfHeldOutSpeakers(utt2spk);
    std::vector<int> kept, held;
    for (const int number : numbers) {
      if (number != kNotOwn) (keys.contains(spoken_->FitOf(number).key) ? held : kept).push_back(number);
    }
    train_ = SetOf(kept);
    cv_ = SetOf(held);
    if (cv_.utterances > 0 && cv_.utterances <= train_.utterances)
      return Log("Holding out {} of them, whose speakers are not trained on, for cross-validation",
                 cv_.utterances);
  }
  // Under augmentation, the held-out set only shows progress, so it can be smaller.
  const std::size_t held = std::max<std::size_t>(numbers.size() / (spoken_ ? 20 : 10), 1);
  train_ = SetOf(std::span(numbers).first(numbers.size() - held));
  cv_ = SetOf(std::span(numbers).last(held));
  Log("Holding out {} of them for cross-validation", held);
}

void TrainingData::Keep(const Examples& one) {
  lengths_.push_back(one.lengths[0]);
  store_->Add(one);
  digest_.Add(one.features.values);
  digest_.Add(one.weights);
  digest_.Add(one.targets.ends);
  digest_.Add(one.targets.targets);
  for (const auto& graph : one.graphs) digest_.Add(graph);
  shape_.feature_dim = one.features.cols;
  for (const Target& target : one.targets.targets)
    shape_.num_outputs = std::max(shape_.num_outputs, target.id + 1);
}

void TrainingData::AgreeOnShape(const DataOptions& tables, const ExampleReader& reader) {
  shape_.feature_dim = AgreedDim(ranks_, shape_.feature_dim, tables.features);
  targets_fix_outputs_ = reader.Targets().dense || !reader.Targets().labels.empty();
  shape_.num_outputs = targets_fix_outputs_ ? AgreedDim(ranks_, reader.Shape().num_outputs, tables.targets)
                                            : ranks_.Max(shape_.num_outputs);
}

void TrainingData::SkipWild(const std::string& table, std::vector<OwnUtterance>& own,
                            UtteranceCounts& counts) {
  const WildValueFinder& finder =
      wild_values_ ? *wild_values_ : wild_values_.emplace(*store_, shape_.feature_dim, ranks_);
  std::erase_if(own, [&](const OwnUtterance& utterance) {
    const Examples one = store_->Read({&utterance.number, 1});
    const WildValueFinder::Farthest farthest = finder.FarthestIn(one.features);
    if (!finder.IsWild(farthest)) return false;
    const std::string reason = fmt::format(
        "feature {} of frame {} (counting from 0) is {:g}, far outside that feature's range in the training "
        "set",
        farthest.feature, farthest.frame - one.margins.before, farthest.value);
    Warn("{}, utterance {}: skipped, {}", table, utterance.name, reason);
    counts.skipped.push_back({utterance.name, reason});
    --counts.used;
    ++counts.with_other_errors;
    digest_.Add(utterance.name);
    return true;
  });
}

void TrainingData::CheckCounts(const ExampleReader& reader, const UtteranceCounts& own_counts,
                               std::span<const OwnUtterance> own) {
  const UtteranceCounts counts = OfAllRanks(ranks_, own_counts);
  reader.RequireMost(counts);
  std::int64_t own_frames = 0;
  for (const OwnUtterance& utterance : own) own_frames += lengths_[utterance.number];
  skipped_.insert(skipped_.end(), counts.skipped.begin(), counts.skipped.end());
  std::set<std::string> listed;  // Every rank meets the damage in an archive.
  for (const SkippedUtterance& entry : OfAllRanks(ranks_, {.skipped = reader.PassedOver()}).skipped) {
    if (listed.insert(entry.key).second) skipped_.push_back(entry);
  }
  Log("Read {} utterances ({} frames); skipped {} with no targets and {} with other faults", counts.used,
      ranks_.Sum(own_frames), counts.without_targets, counts.with_other_errors);
}

TrainingData::Set TrainingData::SetOf(std::span<const int> numbers) const {
  Set set;
  std::ranges::remove_copy(numbers, std::back_inserter(set.own), kNotOwn);
  for (const int number : set.own) set.own_frames += lengths_[number];
  set.utterances = ranks_.Sum(std::ssize(set.own));
  set.frames = ranks_.Sum(set.own_frames);
  return set;
}

void TrainingData::Summarize() {
  FeatureMoments moments;
  std::vector<double> counts(shape_.num_outputs, ranks_.Leads() ? kCountOfUnseenClass : 0);
  for (const int number : train_.own) {
    Examples one = store_->Read({&number, 1});
    one.RemoveMargins();
    moments.Add(one.features);
    own_frames_with_weight_ += std::ssize(one.weights) - std::ranges::count(one.weights, 0.0F);
    for (int t = 0; t < one.features.rows; ++t) {
      for (const Target& target : one.targets.Frame(t)) counts[target.id] += one.weights[t] * target.mass;
    }
  }
  FeatureMoments of_all_ranks;
  for (const std::vector<double>& state : ranks_.EachList(moments.State())) of_all_ranks.Merge(state);
  moments_ = of_all_ranks.Summary();
  counts = ranks_.SumLists(counts);
  class_counts_.assign(counts.begin(), counts.end());
  cv_sample_ = InWindows(cv_.own)();
  cv_sample_.RemoveMargins();
}

void TrainingData::Place(Device& device, std::span<const Layer> preprocessing) {
  device_ = &device;
  preprocessing_ = preprocessing;
}

int TrainingData::StoredDim() const {
  return preprocessing_.empty() ? shape_.feature_dim : preprocessing_.back().output_dim;
}

// A batcher may hold two buffers' frames, and windows are on their way and in use besides.
int TrainingData::FramesInBudget() const {
  const std::size_t added =
      sizeof(float) * std::max(StoredDim() - shape_.feature_dim, 0) + 2 * sizeof(FrameRef);
  return static_cast<int>(
      Clamp(static_cast<double>(least_memory_limit_) / 4 / (bytes_per_frame_ + static_cast<double>(added)),
            1.0, 1e9));
}

ExampleSource TrainingData::InWindows(std::vector<int> utterances) const {
  const int frames = Clamp(FramesInBudget() / 4, 1, kWindowFrames);
  return [this, frames, utterances = std::move(utterances), next = std::size_t{0}]() mutable {
    const std::size_t first = next;
    for (int wanted = frames; wanted > 0 && next < utterances.size();) wanted -= lengths_[utterances[next++]];
    return store_->Read(std::span(utterances).subspan(first, next - first));
  };
}

UtteranceSource TrainingData::Streamed(std::vector<int> utterances) const {
  UtteranceSource source = StreamToDevice(*device_, InWindows(utterances), preprocessing_);
  return [source = std::move(source), numbers = std::move(utterances), next = std::size_t{0}]() mutable {
    std::vector<Utterance> some = source();
    for (Utterance& utterance : some) utterance.whole.number = numbers[next++];
    return some;
  };
}

UtteranceSource TrainingData::Open(std::vector<int> utterances) {
  const auto bytes_on_device =
      static_cast<std::int64_t>((train_.own_frames + cv_.own_frames) * StoredDim() * sizeof(float));
  if (store_ && (!store_->IsInMemory() || bytes_on_device > memory_limit_ / 2))
    return Streamed(std::move(utterances));
  if (store_) {
    std::vector<int> all(lengths_.size());
    std::ranges::iota(all, 0);
    resident_ = AllOf(Streamed(std::move(all)));
    store_.reset();
  }
  std::vector<Utterance> chosen;
  chosen.reserve(utterances.size());
  for (const int number : utterances) chosen.push_back(resident_[number]);
  return [chosen = std::move(chosen)]() mutable { return std::exchange(chosen, {}); };
}

}  // namespace senone
