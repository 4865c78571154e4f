// Tables that are damaged, or that hold something else than their reader expects.
#include <new>

#include "io/htk/file.h"
#include "io/htk_files.h"
#include "io/table_reader.h"
#include "io/target_table.h"

namespace senone {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using ForeignInputTest = InScratchFolder;

TEST_F(ForeignInputTest, TheFlagPListsWhatItSkipsAndNeverExcusesALackOfMemory) {
  PutFile("matrix", "[ 1 ]");
  PutFile("scp", "a absent\nb matrix\n");
  PutFile("ark", "a [ 1 ]\nb [ x ]\nc [ 1 ]\n");
  for (const auto& [table, key, reason] :
       {std::tuple{"scp,p:scp", "a", "cannot read absent"}, {"ark,p:ark", "b", "the rest of the archive"}}) {
    TableReader reader(table);
    for (HostMatrix matrix; reader.NextMatrix(matrix);) EXPECT_NE(reader.Key(), key);
    EXPECT_THAT(reader.Skipped(), ElementsAre(FieldsAre(key, HasSubstr(reason))));
    EXPECT_THAT(
        ErrorOf([&] { TableReader(table).Next([](ValueReader& /*value*/) { throw std::bad_alloc(); }); }),
        HasSubstr("out of memory"));
  }
}

TEST_F(ForeignInputTest, AnArchiveOfSomethingElseSaysWhat) {
  for (const auto& [value, message] :
       {std::pair<std::string, std::string>{kBinaryMark + "FV " + SizedBytes(1) + RawBytes(1.0F),
                                            "holds vectors"},
        {kBinaryMark + SizedBytes(1, 7), "alignments"},
        {"7 7 8\n", "alignments"},
        {"RIFF1234WAVEfmt ", "holds audio"}}) {
    PutFile("ark", "u " + value);
    HostMatrix matrix;
    EXPECT_THAT(ErrorOf([&] { TableReader("ark:ark").NextMatrix(matrix); }), HasSubstr(message));
  }
}

TEST_F(ForeignInputTest, HtksSixteenBitKindsAreShorts) {
  const auto read = [](int row_bytes, int kind) {
    PutFile("file", HtkHeaderBytes(4 / row_bytes, row_bytes, kind) + OrderedBytes(std::int16_t{32767}) +
                        OrderedBytes(std::int16_t{0}));
    return ReadHtkFile({"file", "file"}, {}, std::endian::big).frames;
  };
  EXPECT_EQ(read(2, 0), (HostMatrix{2, 1, {32767, 0}}));   // WAVEFORM
  EXPECT_EQ(read(4, 5), (HostMatrix{1, 2, {1, 0}}));       // IREFC
  EXPECT_EQ(read(4, 10), (HostMatrix{1, 2, {32767, 0}}));  // DISCRETE
  EXPECT_EQ(read(4, 0).cols, 1);
}

TEST_F(ForeignInputTest, AnMlfsEntriesAreFoundUnderAnyExtension) {
  PutFile("map", "a b\n");
  PutFile(
      "mlf",
      "#!MLF!#\n\"*/u.rec\"\n0 100000 b -3.5\n.\n\"*/v.rec\"\n0 100000 b\n.\n\"*/v.lab\"\n0 100000 a\n.\n");
  const auto label = [](const std::string& key, const std::string& extension) {
    const auto table = TargetTable::Open("mlf:mlf", TargetFormat::kAlignment, "map", {{}, extension});
    const Posterior* found = table->Find({key, key + ".fea"}, 1);
    return found ? found->targets[0].id : -1;
  };
  EXPECT_EQ(label("u", "lab"), 1);
  EXPECT_EQ(label("v", "lab"), 0);
  PutFile("config", "SOURCETRANSCEXT = rec\n");
  EXPECT_EQ(label("v", HtkOptions::Read("config").label_extension), 1);
  EXPECT_EQ(label("w", "lab"), -1);
}

}  // namespace
}  // namespace senone
