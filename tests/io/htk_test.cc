#include <fmt/format.h>

#include <random>

#include "io/htk/patterns.h"
#include "io/htk_files.h"
#include "io/input_files.h"
#include "io/table_reader.h"
#include "io/table_writer.h"
#include "io/target_table.h"

namespace senone {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

class HtkTest : public InScratchFolder {
 protected:
  using Values = std::vector<float>;

  // Of all the list's entries, one after another.
  static Values Read(const std::string& list, const std::string& config = "") {
    PutFile("list", list);
    PutFile("config", config);
    TableReader reader("htk:list", HtkOptions::Read("config"));
    Values values;
    for (HostMatrix matrix; reader.NextMatrix(matrix);)
      values.insert(values.end(), matrix.values.begin(), matrix.values.end());
    return values;
  }

  static std::string Refusal(const std::string& list, const std::string& config = "") {
    return ErrorOf([&] { Read(list, config); });
  }

  static auto Near(const Values& expected) { return Pointwise(FloatNear(1e-5), expected); }
};

TEST_F(HtkTest, ReadsEitherByteOrderWhateverTheSetting) {
  PutFile("big.fea", HtkBytes(2, {1, 2, 3, 4}));
  PutFile("little.fea", HtkBytes(2, {5, 6}, kHtkUser, 100000, false));
  for (const char* config : {"", "NATURALREADORDER = T"})
    EXPECT_THAT(Read("big.fea little.fea", config), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_F(HtkTest, ReadsCompressedFilesAndPassesOverTheirChecksums) {
  for (const bool big : {true, false}) {
    std::string bytes = HtkHeaderBytes(3 + 4, 2 * 2, kHtkUser | 02000 | 010000, 100000, big);
    for (const float scale : {2.0F, 10.0F, 1.0F, -5.0F}) bytes += OrderedBytes(scale, big);
    for (const int value : {1, 15, -3, 25, 32767, -32765, 0x1234})
      bytes += OrderedBytes<std::int16_t>(value, big);
    PutFile("a", bytes);
    EXPECT_THAT(Read("a"), ElementsAre(1, 1, -1, 2, 16384, -3277));
    EXPECT_THAT(Read("a[1,1]"), ElementsAre(-1, 2));
  }
}

TEST_F(HtkTest, ReadsGzippedText) {
  PutFile("a", "1 2\r\n\r\n3\t4e0\r\n5 6");
  ASSERT_EQ(std::system("gzip a && head -c 25 a.gz >cut.gz && cp a.gz '$(touch${IFS}ran).gz'"), 0);
  EXPECT_THAT(Read("a.gz"), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(Read("$(touch${IFS}ran).gz[1,1]"), ElementsAre(3, 4));
  EXPECT_FALSE(std::filesystem::exists("ran"));
  EXPECT_THAT(Refusal("cut.gz"), HasSubstr("cannot unpack cut.gz"));
}

TEST_F(HtkTest, MarginsAreRealNeighboursThenCopiesOfTheEnds) {
  PutFile("a", HtkBytes(1, {0, 1, 2, 3, 4, 5}));
  EXPECT_THAT(Read("x=a[2,3]{0.5}"), ElementsAre(2, 3));
  EXPECT_THAT(Read("x=a[2,3]", "STARTFRMEXT=1\nENDFRMEXT=1"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Read("x=a[1,4]", "STARTFRMEXT=3\nENDFRMEXT=2"), ElementsAre(0, 0, 0, 1, 2, 3, 4, 5, 5));
}

TEST_F(HtkTest, KeysAreLogicalNamesWithoutFolderAndExtension) {
  std::filesystem::create_directory("d");
  PutFile("d/a.fea", HtkBytes(1, {0}, kHtkUser, 200000));
  PutFile("list",
          "\xef\xbb\xbf"
          "d\\a.fea\r\n\r\n\tx/b.1.fea=d/a.fea \"y/./s/c=d/a.fea\"");
  TableReader reader("htk:list");
  std::vector<std::string> names;
  for (HostMatrix matrix; reader.NextMatrix(matrix);) {
    const UtteranceId utterance = reader.Utterance();
    names.push_back(fmt::format("{} {} {}", utterance.key, utterance.logical_name, utterance.period));
  }
  EXPECT_THAT(names, ElementsAre("a d/a.fea 200000", "b.1 x/b.1.fea 200000", "s/c y/./s/c 200000"));
  EXPECT_THAT(Refusal("x/a=d/a.fea y/a=d/a.fea"), HasSubstr("x/a and y/a would both have the key a"));
}

TEST_F(HtkTest, DropsEnergiesAndDerivatives) {
  constexpr int kMfccWithC0EnergyAndDeltas = kHtkMfcc | 020000 | 0100 | 0400;
  PutFile("a", HtkBytes(8, {1, 2, 3, 4, 5, 6, 7, 8}, kMfccWithC0EnergyAndDeltas));
  EXPECT_THAT(Read("a", "TARGETKIND = MFCC_0"), ElementsAre(1, 2, 3));
  EXPECT_THAT(Read("a", "TARGETKIND = anon_e_d"), ElementsAre(1, 2, 4, 5, 6, 8));
  EXPECT_THAT(Read("a", "TARGETKIND = MFCC_E_N_D"), ElementsAre(1, 2, 5, 6, 8));
  PutFile("n", HtkBytes(5, {1, 2, 5, 6, 8}, kHtkMfcc | 0100 | 0200 | 0400));
  EXPECT_THAT(Read("n", "TARGETKIND = MFCC_D"), ElementsAre(1, 2, 5, 6));
  EXPECT_THAT(Refusal("n", "TARGETKIND = MFCC_E_D"), HasSubstr("MFCC_E_N_D cannot be made MFCC_E_D"));
  EXPECT_THAT(Refusal("a", "TARGETKIND = PLP"), HasSubstr("cannot be made PLP"));
  EXPECT_THAT(Read("n a"), ElementsAre(1, 2, 5, 6, 8, 1, 2, 5, 6, 8));
  EXPECT_THAT(Refusal("a n"), HasSubstr("utterance n: features of kind MFCC_E_N_D"));
}

// Away from the ends, the regression formula gives a parabola's derivatives exactly.
TEST_F(HtkTest, AddsDerivatives) {
  Values parabola;
  for (int t = 0; t < 20; ++t) parabola.push_back(static_cast<float>(t * t));
  PutFile("a", HtkBytes(1, parabola));
  const Values third = Read("a", "TARGETKIND=USER_D_A_T\nDELTAWINDOW=3");
  EXPECT_THAT(Values(&third[40], &third[44]), Near({100, 20, 2, 0}));
  EXPECT_NEAR(third[1], (1 * 1 + 2 * 4 + 3 * 9) / 28.0, 1e-6);
  EXPECT_THAT(Read("a[0,2]", "DERIVWINDOWS=1_1"), Near({0, 0.5, 0.75, 1, 2, 0.5, 4, 1.5, -0.25}));
  EXPECT_THAT(Read("a[5,5]", "DERIVWINDOWS=1\nSTARTFRMEXT=1\nENDFRMEXT=1"), Near({16, 4.5, 25, 10, 36, 5.5}));
}

TEST_F(HtkTest, TheUtteranceMeanLeavesOutTheMargins) {
  PutFile("a", HtkBytes(1, {1, 2, 6}));
  EXPECT_THAT(Read("a", "TARGETKIND=USER_Z\nSTARTFRMEXT=2"), ElementsAre(-2, -2, -2, -1, 3));
  PutFile("z", HtkBytes(1, {1, 2, 6}, kHtkUser | 04000));
  EXPECT_THAT(Read("z", "TARGETKIND=USER_Z"), ElementsAre(1, 2, 6));
}

TEST_F(HtkTest, NormalisesByTheFilesThatMasksName) {
  PutFile("a", HtkBytes(2, {5, 8}, kHtkUser | 0400));
  std::filesystem::create_directory("stats");
  PutFile("stats/an", "<CEPSNORM> <USER_D>\n<MEAN> 1\n 1\n<VARIANCE> 2\n 4 16\n");
  PutFile("stats/b|", "<cepsnorm> <USER_D_Z> <mean> 1 -1 <variance> 2 9 1");
  PutFile("global", "<VARSCALE> 2 100 1");
  const std::string config =
      "TARGETKIND=USER_D_Z\nCMEANDIR=stats\nCMEANMASK=%%_*\nVARSCALEDIR=stats\nVARSCALEMASK='*/%%_?.fea'\n";
  EXPECT_THAT(Read("x/an_1.fea=a b|_2.fea=a", config), Near({2, 2, 2, 8}));
  EXPECT_THAT(Read("an_1.fea=a", config + "VARSCALEFN=global"), Near({20, 2}));
  EXPECT_THAT(Refusal("a", config), HasSubstr("the mask '%%_*' picks no file name out of a"));
  for (const auto& [text, message] :
       {std::pair{"<CEPSNORM> <MFCC> <MEAN> 1 0", "stats/an is for features of kind MFCC"},
        {"<CEPSNORM> <USER> <MEAN> 2 0 0", "<MEAN> has 2 values, but 1 are needed"},
        {"<CEPSNORM> <USER> <MEAN> 2000000000 0", "truncated"},
        {"<CEPSNORM> <USER_D> <MEAN> 1 0", "stats/an: expected <VARIANCE>"},
        {"<CEPSNORM> <USER_D> <MEAN> 1 0 <VARIANCE> 2 1 0", "not above 0"}}) {
    PutFile("stats/an", text);
    EXPECT_THAT(Refusal("an_1.fea=a", config), HasSubstr(message));
  }
}

TEST_F(HtkTest, APrefixedKeyOverridesABareOneAndOtherPrefixesAreIgnored) {
  PutFile("a", HtkBytes(1, {7}));
  EXPECT_THAT(
      Read(
          "a",
          "\xef\xbb\xbftnet : start_frm-ext\t= 02 # two\r\nSTARTFRMEXT = 5\r\n\r\nHPARM: ENDFRMEXT = 9\nX=1"),
      ElementsAre(7, 7, 7));
  EXPECT_THAT(Refusal("a", "STARTFRMEXT = -1"), HasSubstr("config: STARTFRMEXT: -1 is not between 0 and"));
  EXPECT_THAT(Refusal("a", "STARTFRMEXT 1"), HasSubstr("config: expected a line 'KEY = value'"));
  EXPECT_THAT(Refusal("a", "STARTFRMEXT\u00a0= 1"), HasSubstr("a key of plain letters"));
  EXPECT_THAT(Refusal("a", "TARGETKIND = USER_Q"), HasSubstr("unknown qualifier _Q"));
  EXPECT_THAT(ErrorOf([] { TableReader("ark:a", {.margins = {1, 0}}); }), HasSubstr("is no htk: table"));
}

TEST_F(HtkTest, DamageIsAnErrorThatNamesTheFile) {
  const std::string good = HtkBytes(1, {1, 2, 3});
  PutFile("a", good);
  PutFile("cut", good.substr(0, good.size() - 1));
  PutFile("tiny", "abc");
  PutFile("huge", HtkHeaderBytes(2000000000, 32000, kHtkUser));
  PutFile("negative", HtkHeaderBytes(2, 2, kHtkUser | 02000) + "abcd");
  for (const auto& [list, message] :
       {std::pair{"cut", "utterance cut: cut: its header states 3 frames of 4 bytes"},
        {"tiny", "too few for an HTK header"},
        {"huge", "states 2000000000 frames"},
        {"negative", "not a file of HTK features"},
        {"x=missing", "list, utterance x: missing: cannot read it"},
        {"a[1,3]", "the range [1,3] ends past its 3 frames"},
        {"a[2,1]", "list: the entry 'a[2,1]': the range holds no frames"},
        {"a[1:2]", "expected a range [first,last]"},
        {"x = a", "with no blanks"},
        {"\x01\x86", "is this a binary file?"}}) {
    EXPECT_THAT(Refusal(list), HasSubstr(message));
  }
}

TEST_F(HtkTest, WritesFilesOnlyInsideTheirFolderAndOverNoInput) {
  const HostMatrix frames{1, 2, {1, 2}};
  std::filesystem::create_directory("out");
  PutFile("out/in.htk", "input");
  std::filesystem::create_symlink("in.htk", "out/link.htk");
  const InputFiles inputs;
  InputFiles::Add("out/in.htk");
  TableWriter writer("htk,scp:out,list", std::endian::big);
  writer.Write(UtteranceId{"a", "../x/a.fea", 50000}, ViewOf(frames));
  writer.Write("s/b.1", ViewOf(frames));
  for (const auto& [utterance, message] :
       {std::pair<UtteranceId, const char*>{{"../up"}, "would lead out of the folder out"},
        {{"up", "x/./../up.fea"}, "would lead out of the folder out"},
        {{"in"}, "is also an input"},
        {{"link"}, "is also an input"},
        {{"a", "y/a.fea"}, "holds the output of ../x/a.fea already"}}) {
    EXPECT_THAT(ErrorOf([&, id = utterance] { writer.Write(id, ViewOf(frames)); }), HasSubstr(message));
  }
  EXPECT_THAT(ErrorOf([&] { writer.Write("wide", ViewOf(HostMatrix::Zeros(1, 8192))); }),
              HasSubstr("at most 8191"));
  writer.Commit();
  EXPECT_EQ(FileBytes("out/a.htk"), HtkBytes(2, {1, 2}, kHtkUser, 50000));
  EXPECT_EQ(FileBytes("list"), "out/a.htk\nout/s/b.1.htk\n");
  EXPECT_EQ(FileBytes("out/in.htk"), "input");
  EXPECT_THAT(FilesIn("."), ElementsAre("list", "out"));
}

class MlfTest : public InScratchFolder {
 protected:
  static std::unique_ptr<TargetTable> Open(const std::string& mlf, const Renaming& names = {{}, "lab"}) {
    PutFile("mlf", mlf);
    PutFile("map", "a b\r\nc\td\n\ne\n");
    return TargetTable::Open("mlf:mlf", TargetFormat::kPosterior, "map", names);
  }

  // A letter for each frame.
  static std::string Labels(TargetTable& table, const UtteranceId& utterance, int frames = 1) {
    const Posterior* found = table.Find(utterance, frames);
    if (found == nullptr) return "(none)";
    std::string letters;
    for (int t = 0; t < found->NumFrames(); ++t) letters += static_cast<char>('a' + found->Frame(t)[0].id);
    return letters;
  }
};

TEST_F(MlfTest, TimesGoToTheNearestFrameOfTheFeaturesPeriod) {
  const auto table = Open(
      "\xef\xbb\xbf#!MLF!#\r\n\"*/u.1.lab\"\r\n0 149999 a -3.5 word\r\n\r\n149999\t250000 b\r\n250000 250000 "
      "e\r\n"
      "250000 600000 c\r\n.\r\n\"*/unused.lab\"\n0 100000 unknown\n.");
  EXPECT_EQ(Labels(*table, {"u.1"}, 6), "abbccc");
  EXPECT_EQ(Labels(*table, {"u.1"}, 4), "abbc");
  EXPECT_EQ(Labels(*table, {"u.1"}, 9), "abbccc");
  EXPECT_EQ(Labels(*table, {"u.1", "d/u.1.fea", 200000}, 3), "acc");
  EXPECT_EQ(Labels(*table, {"u"}), "(none)");
  EXPECT_THAT(table->GetTraits().labels, ElementsAre("a", "b", "c", "d", "e"));
}

TEST_F(MlfTest, ChoosesAmongPatternsAsTnetDoes) {
  std::string mlf;
  for (const auto& [pattern, label] : {std::pair{"*/early?.lab", 'e'},
                                       {"*/x.lab", 'a'},
                                       {"*/x.lab", 'b'},
                                       {"*/s/x.lab", 'c'},
                                       {"t/s/x.lab", 'd'},
                                       {"*/early1.lab", 'a'},
                                       {"*/s/*", 'b'}})
    mlf += fmt::format("\"{}\"\n0 100000 {}\n.\n", pattern, label);
  const auto table = Open(mlf);
  for (const auto& [name, label] : {std::pair{"x.fea", "a"},
                                    {"/r/x.fea", "a"},
                                    {"r/s/x.fea", "c"},
                                    {"t/s/x.fea", "d"},
                                    {"early1.fea", "e"},
                                    {"s/y.fea", "b"},
                                    {"ax.fea", "(none)"}})
    EXPECT_EQ(Labels(*table, {"", name}), label) << name;
  for (const char* folder : {"*/", "'*/'"}) {
    EXPECT_EQ(Labels(*Open(mlf, {folder, "lab"}), {"", "t/s/x.fea"}), "a");
    EXPECT_EQ(Labels(*Open(mlf, {folder, "lab"}), {"", "t/./s/x.fea"}), "c");
  }
}

// The index must find what trying every pattern in order finds.
TEST(PatternIndexTest, AgreesWithTryingEveryPattern) {
  std::mt19937 random(5);
  const auto word = [&](std::string_view letters) {
    std::string text(1 + random() % 6, ' ');
    for (char& letter : text) letter = letters[random() % letters.size()];
    return text;
  };
  std::vector<std::string> patterns;
  PatternIndex index;
  for (int i = 0; i < 200; ++i)
    index.Add(patterns.emplace_back(word("abc/") + word("abcabc*").insert(0, "?")));
  int found = 0;
  for (int i = 0; i < 2000; ++i) {
    const std::string name = word("abc/") + word("abc");
    const auto first = std::ranges::find_if(
        patterns, [&](const auto& pattern) { return MatchMask(pattern, name).has_value(); });
    ASSERT_EQ(index.Find(name).value_or(200), first - patterns.begin()) << name;
    found += first != patterns.end() ? 1 : 0;
  }
  EXPECT_GT(found, 200);
  EXPECT_EQ(MatchMask("*a%c*%", "d/abdaxcyz"), "xz");
  EXPECT_EQ(MatchMask("*a*a*a*a*a*a*a*a*a*a*b", std::string(5000, 'a')), std::nullopt);
}

TEST_F(MlfTest, FaultsNameTheFileAndTheUtterance) {
  for (const auto& [mlf, message] :
       {std::pair{"*/u.lab\n0 200000 x\n.", "mlf, utterance u: the label 'x' is not in map"},
        {"*/u.lab\n0 200000 a\n100000 200000 b\n.", "frame 1 is labelled twice"},
        {"*/u.lab\n100000 200000 b\n.", "frame 0 has no label"},
        {"*/u.lab\na\n.", "mlf: in the entry */u.lab: expected 'start end label'"},
        {"*/u.lab\n0.00 0.02 a\n.", "units of 100 ns"},
        {"*/u.lab\n0 200000 a\n\"*/v.lab\"\n.", "found '\"*/v.lab\"'"},
        {"*/u.lab\n0 200000 a\n", "is it truncated?"},
        {"\"*\" -> \"labels\"\n", "with no -> or =>"}}) {
    EXPECT_THAT(ErrorOf([text = mlf] { Labels(*Open(text), {"u"}, 2); }), HasSubstr(message));
  }
  PutFile("map", "a b a");
  EXPECT_THAT(ErrorOf([] { TargetTable::Open("mlf:mlf", {}, "map"); }),
              HasSubstr("map: the label 'a' occurs twice"));
  EXPECT_THAT(ErrorOf([] { TargetTable::Open("mlf:mlf", {}, ""); }), HasSubstr("needs --label-map"));
}

}  // namespace
}  // namespace senone
