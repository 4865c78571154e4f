// The file, in Kaldi's binary values: <SenoneCheckpoint>, the version, the length of a JSON text and that
// text, each tensor that the text names, in order, and the Digest of the text and the tensors.
#include "train/run/checkpoint.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/digest.h"
#include "base/log.h"
#include "io/value_reader.h"
#include "io/value_writer.h"

namespace senone {
namespace {

using Json = nlohmann::ordered_json;
// For reading. An ordered object searches its keys one by one, and as it grows it copies its values, with a
// recursion as deep as they nest.
using ParsedJson = nlohmann::json;

constexpr std::string_view kMark = "<SenoneCheckpoint>";
constexpr int kVersion = 1;
constexpr std::array<std::pair<const char*, TrainerState Checkpoint::*>, 3> kStates{
    {{"best", &Checkpoint::best},
     {"epoch_start", &Checkpoint::epoch_start},
     {"within_epoch", &Checkpoint::within_epoch}}};

// JSON has null for NaN and infinity.
double Real(const ParsedJson& json) { return json.is_null() ? NAN : json.get<double>(); }

// The default leaves room to count on.
template <class Number>
Number Count(const ParsedJson& json, Number highest = std::numeric_limits<Number>::max() / 2) {
  if (!json.is_number_unsigned() || std::cmp_greater(json.get<std::uint64_t>(), highest))
    Fail("it is damaged: expected a count up to {}", highest);
  return json.get<Number>();
}

Json ToJson(const EpochResult& result) {
  Json json{{"loss", result.totals.loss},
            {"target_entropy", result.totals.target_entropy},
            {"correct", result.totals.correct},
            {"weight", result.totals.weight},
            {"frames", result.frames},
            {"seconds", result.seconds},
            {"waiting_seconds", result.waiting_seconds}};
  if (result.totals.phones > 0)
    json.update({{"phone_errors", result.totals.phone_errors}, {"phones", result.totals.phones}});
  return json;
}

EpochResult ResultFrom(const ParsedJson& json) {
  const auto frames = Count<std::int64_t>(json.at("frames"));
  return {{.frames = frames,
           .own_frames = frames,
           .blocks = json.contains("blocks") ? Count<int>(json.at("blocks")) : 0},
          {{Real(json.at("loss")), Real(json.at("target_entropy")), Real(json.at("correct")),
            Real(json.at("weight"))},
           json.value("phone_errors", 0.0),
           json.value("phones", 0.0)},
          json.at("seconds"),
          json.at("waiting_seconds")};
}

EpochRecord RecordFrom(const ParsedJson& json) {
  return {Count<int>(json.at("epoch")), static_cast<float>(Real(json.at("learn_rate"))),
          ResultFrom(json.at("train")), ResultFrom(json.at("cv")),
          static_cast<Verdict>(Count(json.at("verdict"), static_cast<int>(Verdict::kDiverged)))};
}

Json Describe(const Checkpoint& checkpoint) {
  Json json{{"identity", checkpoint.identity},
            {"history", Json::array()},
            {"epoch_so_far", ToJson(checkpoint.epoch_so_far)}};
  if (checkpoint.epoch_so_far.blocks > 0) json["epoch_so_far"]["blocks"] = checkpoint.epoch_so_far.blocks;
  if (!checkpoint.frames_of_ranks.empty()) json["frames_of_ranks"] = checkpoint.frames_of_ranks;
  for (const EpochRecord& record : checkpoint.history) {
    json["history"].push_back({{"epoch", record.epoch},
                               {"learn_rate", record.learn_rate},
                               {"train", ToJson(record.train)},
                               {"cv", ToJson(record.cv)},
                               {"verdict", record.verdict}});
  }
  for (const auto& [name, member] : kStates) {
    const TrainerState& state = checkpoint.*member;
    json[name] = {{"updates", state.updates}, {"tensors", Json::array()}};
    for (const auto& tensor : state.tensors) json[name]["tensors"].push_back(tensor.first);
  }
  return json;
}

void AddTo(Digest& digest, const HostMatrix& tensor) {
  digest.Add(std::array{tensor.rows, tensor.rows == 0 ? 0 : tensor.cols});  // As it is written.
  digest.Add(tensor.values);
}

// Reads the tensors that the JSON names.
Checkpoint CheckpointFrom(const ParsedJson& json, ValueReader& reader, Digest& digest) {
  Checkpoint checkpoint{.identity = json.at("identity"), .epoch_so_far = ResultFrom(json.at("epoch_so_far"))};
  if (json.contains("frames_of_ranks")) {
    for (const ParsedJson& frames : json.at("frames_of_ranks"))
      checkpoint.frames_of_ranks.push_back(Count<std::int64_t>(frames));
  }
  for (const ParsedJson& record : json.at("history")) checkpoint.history.push_back(RecordFrom(record));
  for (const auto& [name, member] : kStates) {
    const ParsedJson& described = json.at(name);
    TrainerState& state = checkpoint.*member;
    state.updates = Count<std::int64_t>(described.at("updates"));
    for (const ParsedJson& tensor_name : described.at("tensors")) {
      HostMatrix& tensor = state.tensors[tensor_name.get<std::string>()];
      reader.Matrix(tensor);
      AddTo(digest, tensor);
    }
  }
  return checkpoint;
}

}  // namespace

Checkpoint ReadCheckpoint(Input& input) {
  ValueReader reader(input);
  if (!reader.IsBinary() || reader.Token() != kMark) Fail("it is not a checkpoint");
  if (const int version = reader.Int(); version != kVersion)
    Fail("it has version {}, and this program reads version {}", version, kVersion);
  std::vector<char> text;
  input.ReadArray(static_cast<unsigned>(reader.Int()), text);
  Digest digest;
  digest.Add(text);
  try {
    Checkpoint checkpoint = CheckpointFrom(ParsedJson::parse(text), reader, digest);
    if (reader.Token() != digest.Hex() || checkpoint.history.empty())
      Fail("its checksum is wrong, so it is damaged");
    return checkpoint;
  } catch (const ParsedJson::exception&) {
    Fail("it is damaged");
  }
}

const EpochRecord& Checkpoint::BestRecord() const {
  return *std::find_if(history.rbegin(), history.rend() - 1,
                       [](const EpochRecord& record) { return record.verdict == Verdict::kAccepted; });
}

void WriteCheckpoint(const Checkpoint& checkpoint, const std::filesystem::path& path) {
  const std::string text = Describe(checkpoint).dump();
  Output output(path.string());
  ValueWriter writer(output, /*binary=*/true);
  writer.Token(kMark);
  writer.Int(kVersion);
  writer.Int(static_cast<int>(text.size()));
  output.Write(text);
  Digest digest;
  digest.Add(text);
  for (const auto& [name, member] : kStates) {
    for (const auto& [tensor_name, tensor] : (checkpoint.*member).tensors) {
      writer.Matrix(ViewOf(tensor));
      AddTo(digest, tensor);
    }
  }
  writer.Token(digest.Hex());
  output.Commit();
}

Checkpoint ReadCheckpoint(const std::filesystem::path& path) {
  Input input(path.string());
  return WithContext(fmt::format("cannot resume from {} (remove it to start anew)", path.string()),
                     [&] { return ReadCheckpoint(input); });
}

}  // namespace senone
