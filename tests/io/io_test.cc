#include <fmt/format.h>

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "base/scratch.h"
#include "io/output.h"
#include "io/table_lookup.h"
#include "io/table_reader.h"
#include "io/table_writer.h"

namespace senone {
namespace {

using std::uint16_t;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using TableTest = InScratchFolder;
using OutputTest = InScratchFolder;

const std::string kFloatMatrix = kBinaryMark + "FM " + SizedBytes(2, 2) + RawBytes(1.0F, 2.0F, 3.0F, -4.5F);
const std::string kTextMatrix = " [\n  1 2 \n  3 -4.5 ]\n";
const std::string kSpelled = "2x2 1 2 3 -4.5";

// Every entry as `key ROWSxCOLS values;`, to four digits.
std::string Spell(const std::string& rspecifier) {
  TableReader reader(rspecifier);
  std::string text;
  for (HostMatrix matrix; reader.NextMatrix(matrix); text += ";") {
    text += fmt::format("{} {}x{}", reader.Key(), matrix.rows, matrix.cols);
    for (const float value : matrix.values) text += fmt::format(" {:.4g}", value);
  }
  reader.Finish();
  return text;
}

std::string ErrorReading(const std::string& rspecifier) {
  return ErrorOf([&] { Spell(rspecifier); });
}

struct Encoding {
  std::string name, bytes, spelled;
};

std::vector<Encoding> MatrixEncodings() {
  const auto compressed = [](const char* tag, float min, float range, int rows, int cols) {
    return kBinaryMark + tag + RawBytes(min, range, rows, cols);
  };
  const auto four = [](uint16_t a, uint16_t b, uint16_t c, uint16_t d) { return RawBytes(a, b, c, d); };
  const auto codes = [](auto... code) { return RawBytes(static_cast<std::uint8_t>(code)...); };
  return {
      {"float", kFloatMatrix, kSpelled},
      {"double", kBinaryMark + "DM " + SizedBytes(2, 2) + RawBytes(1.0, 2.0, 3.0, -4.5), kSpelled},
      {"text", kTextMatrix, kSpelled},
      {"text from Windows", " [\r\n  1 2 \r\n  3 -4.5 ]\r\n", kSpelled},
      {"text as typed", "[1\t+2.0\n\n3e0 -4.5]\n", kSpelled},
      {"empty text", " [ ]\n", "0x0"},
      {"empty binary", kBinaryMark + "FM " + SizedBytes(0, 0), "0x0"},
      {"CM2", compressed("CM2 ", -1, 5, 2, 2) + four(0, 65535, 26214, 39321), "2x2 -1 4 1 2"},
      {"CM3", compressed("CM3 ", -1, 5, 2, 2) + codes(0, 255, 102, 153), "2x2 -1 4 1 2"},
      // By columns: both ends of each of the three stretches in the first, their middles in the second.
      {"CM",
       compressed("CM ", 10, 65535, 4, 2) + four(0, 10, 20, 30) + four(100, 164, 420, 483) +
           codes(0, 64, 192, 255, 32, 128, 200, 1),
       "4x2 10 142 20 302 30 438 40 111"},
      {"empty CM, with Kaldi's padding", compressed("CM ", 0, 0, 0, 0) + RawBytes(0), "0x0"},
  };
}

TEST_F(TableTest, ReadsEveryMatrixEncodingAmongOthers) {
  for (const auto& [name, bytes, spelled] : MatrixEncodings()) {
    PutFile("ark", fmt::format("a {0}b {1}c {0}d {2}", bytes, kFloatMatrix, kTextMatrix));
    EXPECT_EQ(Spell("ark:ark"), fmt::format("a {0};b {1};c {0};d {1};", spelled, kSpelled)) << name;
  }
}

TEST_F(TableTest, NamesFileAndKeyWhereverAMatrixIsCut) {
  for (const auto& [name, bytes, spelled] : MatrixEncodings()) {
    if (spelled == "0x0") continue;
    const std::size_t needed = bytes.starts_with(kBinaryMark) ? bytes.size() : bytes.rfind(']') + 1;
    for (std::size_t size = 0; size < needed; ++size) {
      PutFile("cut.ark", fmt::format("a {}b {}", bytes, bytes.substr(0, size)));
      EXPECT_THAT(ErrorReading("ark:cut.ark"), HasSubstr("cut.ark, utterance b: ")) << name << " at " << size;
    }
  }
}

TEST_F(TableTest, ReadsFromEveryKindOfPlace) {
  PutFile("two.ark", "a " + kFloatMatrix + "ž " + kTextMatrix);
  PutFile("a b.mat", kFloatMatrix);
  PutFile("offsets.scp", fmt::format("a two.ark:2\nž two.ark:{}\n", kFloatMatrix.size() + 5));
  PutFile("places.scp", "a a b.mat\nž cat 'a b.mat' |\n");
  PutFile("untidy.scp",
          "\xef\xbb\xbf"
          "a\t two.ark:2 \r\n\r\nž  two.ark:2");
  PutFile("joined.ark", fmt::format("{0}a {1}{0}ž\t{1}\n\n", "\xef\xbb\xbf", kTextMatrix));
  for (const char* rspecifier :
       {"ark:two.ark", "t,s,cs,o,bg,ark:two.ark", "ark,b,ns,ncs,no,np:two.ark", "ark:cat two.ark |",
        "ark:joined.ark", "scp:offsets.scp", "scp:cat offsets.scp|", "scp:places.scp", "scp:untidy.scp"}) {
    EXPECT_EQ(Spell(rspecifier), fmt::format("a {0};ž {0};", kSpelled)) << rspecifier;
  }
}

TEST_F(TableTest, CutsRanges) {
  PutFile("m", "[ 1 2 3\n 4 5 6\n 7 8 9 ]");
  for (const auto& [range, spelled] : {std::pair{"1:2", "a 2x3 4 5 6 7 8 9;"},
                                       {"0:0,1:2", "a 1x2 2 3;"},
                                       {":,2:2", "a 3x1 3 6 9;"},
                                       {"2:5,:", "a 1x3 7 8 9;"}}) {
    PutFile("scp", fmt::format("a m[{}]\n", range));
    EXPECT_EQ(Spell("scp:scp"), spelled);
  }
  for (const char* range : {"2:6", "3:3", "2:1", "-1:1", "0:1,0:3", "1", "0:1,0:1,0:1", "a:b"}) {
    PutFile("scp", fmt::format("a m[{}]\n", range));
    EXPECT_THAT(ErrorReading("scp:scp"), HasSubstr("scp, utterance a: m: ")) << range;
  }
}

TEST_F(TableTest, SaysWhatIsWrongWithAnArchive) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a [ 1 2\n 3 ]", "utterance a: row 2 has 1 values, but the first has 2"},
      {"a [ 1,5 ]", "utterance a: expected a number, found '1,5'"},
      {"a feats.ark:12", "utterance a: expected '[', found 'feats.ark:12'"},
      {"a " + kBinaryMark + "FV " + SizedBytes(0), "this holds vectors (FV)"},
      {"a " + kBinaryMark + "FM " + SizedBytes(-1, 2), "negative"},
      {"a " + kBinaryMark + "CM " + RawBytes(0.0F, 1.0F, 2, -1), "negative"},
      {"a " + kBinaryMark + "FM " + SizedBytes(40'000, 40'000), "truncated"},
      {"a " + kBinaryMark + "CM " + RawBytes(0.0F, 1.0F, 40'000, 40'000), "truncated"},
      {"a " + kFloatMatrix + "\1\2", "expected a key after a"},
      {"\x1f\x8b\x08", "gunzip -c"},
      {"\xff\xfe"
       "a",
       "UTF-16"}};
  for (const auto& [bytes, message] : cases) {
    PutFile("bad.ark", bytes);
    EXPECT_THAT(ErrorReading("ark:bad.ark"), AllOf(HasSubstr("bad.ark"), HasSubstr(message)));
  }
}

TEST_F(TableTest, SaysWhatIsWrongWithAName) {
  PutFile("ark", "a " + kFloatMatrix);
  PutFile("keys", "a\n");
  PutFile("scp", "a absent.ark:2\n");
  for (const auto& [rspecifier, message] :
       {std::pair{"feats.ark", "write 'ark:FILE'"},
        {"ark,x:ark", "unknown flag 'x'"},
        {"ark,scp:ark", "not both"},
        {"ark:absent", "cannot read absent: No such file"},
        {"ark:cat ark; exit 3 |", "'cat ark; exit 3' failed with status 3"},
        {"scp:keys", "keys: the line 'a' needs a key and a file name"},
        {"scp:scp", "scp, utterance a: cannot read absent.ark"}}) {
    EXPECT_THAT(ErrorReading(rspecifier), HasSubstr(message));
  }
}

TEST_F(TableTest, PermissiveFlagPassesOverDamage) {
  PutFile("cut.ark", "a " + kFloatMatrix + "b " + kFloatMatrix.substr(0, 20));
  PutFile("garbled.ark", "a " + kFloatMatrix + "\1\2 " + kFloatMatrix);
  PutFile("scp", "z absent\na cut.ark:2\nb cut.ark:999\n");
  for (const char* rspecifier : {"ark,p:cut.ark", "ark,p:garbled.ark", "scp,p:scp"}) {
    EXPECT_EQ(Spell(rspecifier), "a " + kSpelled + ";") << rspecifier;
  }
}

TEST_F(TableTest, ReadsTargetsInEveryForm) {
  struct Case {
    Posterior (ValueReader::*read)();
    std::string bytes, frames;
  };
  const std::vector<Case> cases = {
      {&ValueReader::Alignment, "3 0 12 \n", "3:1 |0:1 |12:1 |"},
      {&ValueReader::Alignment, "3\t0\r\n", "3:1 |0:1 |"},
      {&ValueReader::Alignment, "\n", ""},
      {&ValueReader::Alignment, kBinaryMark + SizedBytes(2, 7, 300), "7:1 |300:1 |"},
      {&ValueReader::SparseTargets, "[ 3 0.25 1 0.75 ] [ ] [2 1]\n", "3:0.25 1:0.75 ||2:1 |"},
      {&ValueReader::SparseTargets, kBinaryMark + SizedBytes(3, 2, 3, 0.25F, 1, 0.75F, 0, 1, 2, 1.0),
       "3:0.25 1:0.75 ||2:1 |"},
      {&ValueReader::DenseTargets, kFloatMatrix, "0:1 1:2 |0:3 1:-4.5 |"}};
  for (const Case& each : cases) {
    PutFile("ark", fmt::format("a {0}b {0}", each.bytes));
    TableLookup<Posterior> table("ark:ark", each.read);
    const Posterior* found = table.Find("b");
    ASSERT_NE(found, nullptr) << each.frames;
    std::string frames;
    for (int t = 0; t < found->NumFrames(); ++t, frames += "|") {
      for (const Target& target : found->Frame(t)) frames += fmt::format("{}:{:g} ", target.id, target.mass);
    }
    EXPECT_EQ(frames, each.frames);
  }
}

TEST_F(TableTest, ReadsVectorsInEveryForm) {
  PutFile("ark", "a [ 1 0.5 ]\nb " + kBinaryMark + "FV " + SizedBytes(2) + RawBytes(1.0F, 0.5F) + "c " +
                     kBinaryMark + "DV " + SizedBytes(2) + RawBytes(1.0, 0.5));
  TableLookup<std::vector<float>> table("ark:ark", &ValueReader::Vector);
  for (const char* key : {"a", "b", "c"}) EXPECT_THAT(table.Find(key), testing::Pointee(ElementsAre(1, 0.5)));
}

// The value for each one-letter key, or `-`.
std::string LookUp(const std::string& rspecifier, std::string_view keys) {
  TableLookup<int> table(rspecifier, &ValueReader::Int);
  std::string values;
  for (const char key : keys) {
    const int* value = table.Find(std::string(1, key));
    values += value != nullptr ? std::to_string(*value) : "-";
  }
  table.Finish();
  return values;
}

TEST_F(TableTest, LooksUpByKeyUnderEveryPromise) {
  PutFile("sorted", "a 1\nc 3\nd 4\n");
  PutFile("mixed", "d 4\na 1\nc 3\n");
  PutFile("scp", "d sorted:10\na sorted:2\nb absent\n");
  EXPECT_EQ(LookUp("ark:mixed", "cbadc"), "3-143");
  EXPECT_EQ(LookUp("ark,o:mixed", "cbad"), "3-14");
  EXPECT_EQ(LookUp("ark,s:sorted", "dbace"), "4-13-");
  EXPECT_EQ(LookUp("ark,s,cs:cat sorted |", "abbdde"), "1--44-");
  EXPECT_EQ(LookUp("ark,cs:mixed", "acd"), "134");
  EXPECT_EQ(LookUp("scp:scp", "adca"), "14-1");
  EXPECT_EQ(LookUp("scp,p:scp", "ba"), "-1");
}

TEST_F(TableTest, SortedLookupsDropWhatTheyPassAsTheyGo) {
  PutFile("sorted", "a 1\nb 2\nc 3\nd 4\n");
  const auto shared = std::make_shared<int>();
  TableLookup<std::shared_ptr<int>> table("ark,s,cs:sorted", [&](ValueReader& reader) -> const auto& {
    const int number = reader.Int();
    EXPECT_EQ(shared.use_count(), 1) << "while reading entry " << number;
    return shared;
  });
  EXPECT_NE(table.Find("d"), nullptr);
}

TEST_F(TableTest, LookupNoticesBrokenPromisesAndLateDamage) {
  PutFile("sorted", "a 1\nc 3\n");
  PutFile("mixed", "c 3\na 1\n");
  PutFile("twice", "a 1\nb 2\na 3\n");
  PutFile("damaged", "a 1\nb x\n");
  EXPECT_THAT(ErrorOf([] { LookUp("ark,s:mixed", "c"); }), HasSubstr("against the flag 's'"));
  EXPECT_THAT(ErrorOf([] { LookUp("ark,cs:sorted", "ca"); }), HasSubstr("against the flag 'cs'"));
  for (const auto& [rspecifier, message] :
       {std::pair{"ark:twice", "twice, utterance a: the key occurs twice"},
        {"scp:twice", "twice, utterance a: the key occurs twice"},
        {"ark:damaged", "damaged, utterance b: "},
        {"ark:cat sorted; exit 1 |", "failed with status 1"}}) {
    EXPECT_THAT(ErrorOf([name = rspecifier] { LookUp(name, "a"); }), HasSubstr(message));
  }
}

void WriteTwo(const std::string& wspecifier) {
  const HostMatrix wider{2, 3, {1, 2, 99, 3, -4.5, 99}};
  TableWriter writer(wspecifier);
  for (const char* key : {"a", "b"}) writer.Write(key, ViewOf(wider).Cols(0, 2));
  writer.Commit();
}

TEST_F(TableTest, WritesKaldisBytes) {
  const std::string binary = "a " + kFloatMatrix + "b " + kFloatMatrix;
  const std::string text = "a " + kTextMatrix + "b " + kTextMatrix;
  for (const auto& [wspecifier, bytes] : {std::pair{"ark:out", binary},
                                          {"ark,t:out", text},
                                          {"ark,f:| cat > out", binary},
                                          {"ark,scp,t:out,index", text}}) {
    WriteTwo(wspecifier);
    EXPECT_EQ(FileBytes("out"), bytes) << wspecifier;
  }
  EXPECT_EQ(FileBytes("index"), fmt::format("a out:2\nb out:{}\n", kTextMatrix.size() + 4));
}

TEST_F(TableTest, WritesToThePlacesThatAScriptNames) {
  PutFile("places", "a a.mat\n");
  WriteTwo("scp,p:places");
  EXPECT_EQ(FileBytes("a.mat"), kFloatMatrix);
  EXPECT_THAT(ErrorOf([] { WriteTwo("scp:places"); }), HasSubstr("no place for the utterance b"));
}

TEST_F(TableTest, CarriesMatricesLargerThanItsBuffers) {
  HostMatrix large = HostMatrix::Zeros(701, 53), read;
  // NOLINTNEXTLINE(modernize-use-ranges): std::ranges::iota takes no floats.
  std::iota(large.values.begin(), large.values.end(), 0.25F);
  for (const char* flags : {"ark,scp", "ark,scp,t"}) {
    TableWriter writer(fmt::format("{}:ark,scp", flags));
    for (const char* key : {"a", "b", "c"}) writer.Write(key, ViewOf(large));
    writer.Commit();
    for (const char* rspecifier : {"ark:ark", "ark:cat ark |", "scp:sort -r scp |"}) {
      int equal = 0;
      for (TableReader reader(rspecifier); reader.NextMatrix(read);) equal += read == large ? 1 : 0;
      EXPECT_EQ(equal, 3) << flags << " " << rspecifier;
    }
  }
}

TEST_F(OutputTest, ReportsEveryFailedWrite) {
  for (const auto& [wspecifier, message] :
       {std::pair{"ark:absent/out", "cannot write absent/out"},
        {"ark:/dev/full", "No space left"},
        {"ark:| cat > out; exit 2", "failed with status 2"},
        {"ark:gzip |", "spelled '| command'"},
        {"ark,scp:out", "ark,scp:ARCHIVE,INDEX"},
        {"ark,scp:| cat > piped,index", "an index cannot point into | cat"},
        {"ark,scp:both,./both", "the index would replace the archive"},
        {"scp,ark:a,b", "ark,scp:ARCHIVE,INDEX"}}) {
    EXPECT_THAT(ErrorOf([name = wspecifier] { WriteTwo(name); }), HasSubstr(message));
  }
}

TEST_F(OutputTest, TouchesNothingBeforeCommit) {
  PutFile("out", "old");
  Output("out").Write(std::string(1 << 20, 'x'));
  for (const char* name : {"out", "new", "| touch ran"}) Output::CheckWritable(name);
  EXPECT_EQ(FileBytes("out"), "old");
  EXPECT_THAT(FilesIn("."), ElementsAre("out"));
  EXPECT_THAT(ErrorOf([] { Output::CheckWritable("absent/out"); }), HasSubstr("cannot write absent/out"));
}

}  // namespace
}  // namespace senone
