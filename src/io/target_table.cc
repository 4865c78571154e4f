#include "io/target_table.h"

#include <algorithm>
#include <array>
#include <functional>
#include <unordered_map>
#include <utility>

#include "base/log.h"
#include "io/htk/file.h"
#include "io/htk/mlf.h"
#include "io/table_lookup.h"

namespace senone {
namespace {

TableLookup<Posterior>::ReadValue TargetReader(TargetFormat format) {
  return [format](ValueReader& reader) {
    try {
      if (format == TargetFormat::kAlignment) return reader.Alignment();
      return format == TargetFormat::kPosterior ? reader.SparseTargets() : reader.DenseTargets();
    } catch (const Error& error) {
      constexpr std::array kNames = {"pdf ids (ali)", "posteriors (post)", "a matrix"};
      Fail("{} (the targets were read as {})", error.what(), kNames.at(static_cast<int>(format)));
    }
  };
}

class KaldiTargets final : public TargetTable {
 public:
  KaldiTargets(std::string_view rspecifier, TargetFormat format) : table_(rspecifier, TargetReader(format)) {
    traits_ = {.name = table_.Name(), .dense = format == TargetFormat::kMatrix};
  }

  const Posterior* Find(const UtteranceId& utterance, int /*frames*/) override {
    return table_.Find(utterance.key);
  }
  void ExpectOnly(const KeyTest& is_expected) override { table_.ExpectOnly(is_expected); }
  void Forget(const UtteranceId& utterance) override { table_.Forget(utterance.key); }
  void Finish() override { table_.Finish(); }
  std::vector<SkippedEntry> Skipped() const override { return table_.Skipped(); }

 private:
  TableLookup<Posterior> table_;
};

class MlfTargets final : public TargetTable {
 public:
  MlfTargets(std::string_view name, std::string_view label_map, const Renaming& label_files)
      : mlf_(name, label_map), label_files_{label_files} {
    // HVite calls its alignments .rec, and other aligners have other names for them.
    const std::vector<std::string>& others = mlf_.Extensions();
    if (label_files.extension == "lab" || std::ranges::count(others, label_files.extension) == 0) {
      for (const std::string& extension : others) label_files_.push_back({label_files.directory, extension});
    }
    traits_ = {.name = mlf_.Name(), .by_logical_name = true, .labels = mlf_.MappedLabels()};
  }

  const Posterior* Find(const UtteranceId& utterance, int frames) override {
    for (const Renaming& names : label_files_) {
      found_ = WithContext(Where(utterance),
                           [&] { return mlf_.Find(names.Of(utterance), frames, utterance.period); });
      if (found_) return &*found_;
    }
    return nullptr;
  }

 private:
  Mlf mlf_;
  std::vector<Renaming> label_files_;  // The names to look for, in order.
  std::optional<Posterior> found_;
};

class HtkTargets final : public TargetTable {
 public:
  using Locate = std::function<std::optional<HtkEntry>(const UtteranceId&)>;

  HtkTargets(std::string name, bool by_logical_name, Locate locate) : locate_(std::move(locate)) {
    traits_ = {.name = std::move(name), .dense = true, .by_logical_name = by_logical_name};
  }

  const Posterior* Find(const UtteranceId& utterance, int /*frames*/) override {
    const std::optional<HtkEntry> entry = locate_(utterance);
    if (!entry) return nullptr;
    found_ = WithContext(Where(utterance),
                         [&] { return Posterior::OfRows(ReadHtkFile(*entry, {}, std::endian::big).frames); });
    return &found_;
  }

 private:
  Locate locate_;
  Posterior found_;
};

class BlankTargets final : public TargetTable {
 public:
  const Posterior* Find(const UtteranceId& /*utterance*/, int frames) override {
    blank_.ends.resize(frames);
    return &blank_;
  }

 private:
  Posterior blank_;
};

std::unique_ptr<TargetTable> ListedHtkTargets(const HtkList& list) {
  std::unordered_map<std::string, HtkEntry> entries;
  for (const HtkEntry& entry : list.entries) {
    if (!entries.emplace(entry.Key(), entry).second)
      Fail("{}, utterance {}: the key occurs twice", list.name, entry.Key());
  }
  return std::make_unique<HtkTargets>(
      list.name, false, [entries = std::move(entries)](const UtteranceId& utterance) {
        const auto found = entries.find(utterance.key);
        return found == entries.end() ? std::nullopt : std::optional(found->second);
      });
}

}  // namespace

std::unique_ptr<TargetTable> TargetTable::Open(std::string_view rspecifier, TargetFormat format,
                                               const std::string& label_map, const Renaming& label_files) {
  if (format == TargetFormat::kText) Fail("--target-format=text is only for nnet-train");
  const TableSpecifier specifier = TableSpecifier::ForReading(rspecifier);
  if (specifier.mlf && label_map.empty())
    Fail("'{}' needs --label-map, a file that names the model's outputs in order", rspecifier);
  if (!specifier.mlf && !label_map.empty())
    Fail("--label-map is for targets in an MLF, not for '{}'", rspecifier);
  if (specifier.mlf) return std::make_unique<MlfTargets>(specifier.name, label_map, label_files);
  if (specifier.htk) return ListedHtkTargets(HtkList::Read(specifier.name));
  return std::make_unique<KaldiTargets>(rspecifier, format);
}

std::unique_ptr<TargetTable> TargetTable::InFiles(const Renaming& names) {
  return std::make_unique<HtkTargets>("the target files", true, [names](const UtteranceId& utterance) {
    return HtkEntry{utterance.logical_name, names.Of(utterance)};
  });
}

std::unique_ptr<TargetTable> TargetTable::Blank() { return std::make_unique<BlankTargets>(); }

std::string TargetTable::Where(const UtteranceId& utterance) const {
  return fmt::format("{}, utterance {}", traits_.name,
                     traits_.by_logical_name ? utterance.Name() : utterance.key);
}

}  // namespace senone
