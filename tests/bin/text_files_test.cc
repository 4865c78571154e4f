// Every kind of text file that users write, as editors and other systems save it.
#include <boost/algorithm/string/replace.hpp>

#include "bin/programs.h"
#include "io/htk_files.h"

namespace senone {
namespace {

using boost::replace_all_copy;
using testing::AllOf;
using testing::HasSubstr;

struct TextKind {
  std::string name, text;
  std::string command;  // It reads the file `name`, and prints its result.

  friend void PrintTo(const TextKind& kind, std::ostream* out) { *out << kind.name; }
};

const std::string kAlignCommand = "senone-align --flat-start lexicon text ark:features ark,t:-";
const std::string kMlfCommand = "nnet-train-perutt --use-gpu=no --label-map=map htk:list mlf:mlf nnet -";
const std::vector<TextKind> kTextKinds = {
    {"features", "a [ 1 2\n3 4\n5 7 ]\nb [ 2 1\n0 3\n4 4 ]\n", "nnet-forward nnet ark:features ark,t:-"},
    {"scp", "a matrix\nb matrix[0:0]\n", "nnet-forward nnet scp:scp ark,t:-"},
    {"alignments", "a 0 1 1\nb 1 0 0\n",
     "rm -rf exp; nnet-train --use-gpu=no --max-epochs=0 ark:features ark:alignments nnet exp && cat "
     "exp/*.counts"},
    {"text", "a yes\nb no\n", kAlignCommand},
    {"lexicon", "yes y\nno n\n", kAlignCommand},
    {"utt2spk", "a anna\nb anna\n", "senone-cmvn --utt2spk=utt2spk ark:features ark,t:-"},
    {"prototype", "<AffineTransform> <InputDim> 2 <OutputDim> 2\n<Softmax> <InputDim> 2 <OutputDim> 2\n",
     "nnet-initialize prototype -"},
    {"config", "--apply-log=true # Of the posteriors\n--class-frame-counts=counts\n",
     "nnet-forward --config=config nnet ark:features ark,t:-"},
    {"counts", "[ 1 3 ]\n",
     "nnet-forward --log-likelihoods --class-frame-counts=counts nnet ark:features ark,t:-"},
    {"list", "a=htk\nb=htk[0,1]\n", kMlfCommand},
    {"mlf", "#!MLF!#\n\"*/a.lab\"\n0 300000 x\n.\n\"*/b.lab\"\n0 200000 y\n.\n", kMlfCommand},
    {"map", "x\ny\n", kMlfCommand},
    {"keys", "DELTAWINDOW = 3\nTARGETKIND = USER_Z\n",
     "nnet-forward --htk-config=keys nnet htk:list ark,t:-"}};

class TextFilesTest : public InScratchFolder {
 protected:
  void SetUp() override {
    InScratchFolder::SetUp();
    for (const TextKind& kind : kTextKinds) PutFile(kind.name, kind.text);
    PutFile("nnet", "<biasedlinearity> 2 2 m 2 2 1 0 0 1 v 2 0 0 <softmax> 2 2");
    PutFile("matrix", "[ 1 2\n4 3 ]");
    PutFile("htk", HtkBytes(2, {1, 2, 3, 5, 7, 6}));
  }
};

class EachTextKindTest : public TextFilesTest, public testing::WithParamInterface<TextKind> {};

TEST_P(EachTextKindTest, GivesTheCleanFilesResult) {
  const auto& [name, text, command] = GetParam();
  const std::string clean = Succeeds(command).out, mark = "\xef\xbb\xbf";
  ASSERT_NE(clean, "");
  const std::size_t last_entry = name == "features" ? text.find('b') : text.rfind('\n', text.size() - 2) + 1;
  for (const std::string& saved :
       {mark + replace_all_copy(text, "\n", "\r\n"), replace_all_copy(text, "\n", "\r"),
        replace_all_copy(text, " ", "\t"), "\n" + replace_all_copy(text, "\n", " \n\t\n  "),
        text.substr(0, text.size() - 1),
        fmt::format("{0}{1}{0}{2}{0}", mark, text.substr(0, last_entry),
                    text.substr(last_entry))}) {  // As cat joins files.
    PutFile(name, saved);
    EXPECT_EQ(Succeeds(command).out, clean) << saved;
  }
}

TEST_P(EachTextKindTest, IsRefusedByNameAsUtf16) {
  const auto& [name, text, command] = GetParam();
  std::string wide = "\xff\xfe";
  for (const char byte : text) wide += {byte, '\0'};
  PutFile(name, wide);
  EXPECT_THAT(FailureOf(command), AllOf(HasSubstr(name), HasSubstr("UTF-16")));
}

INSTANTIATE_TEST_SUITE_P(All, EachTextKindTest, testing::ValuesIn(kTextKinds),
                         testing::PrintToStringParamName());

TEST_F(TextFilesTest, WhatWouldSilentlyChangeAWordIsRefused) {
  const std::string no_break = "\xc2\xa0";
  PutFile("lexicon", std::string("y\0 \0y\0", 6));
  EXPECT_THAT(FailureOf("senone-pdfs lexicon"), AllOf(HasSubstr("lexicon: "), HasSubstr("UTF-16")));
  PutFile("map", "x" + no_break + "y\n");
  EXPECT_THAT(FailureOf(kMlfCommand), HasSubstr("map: 'x<no-break space>y' holds the space U+00A0"));
  PutFile("features", "a\u3000[ 1 2 ]\n");
  EXPECT_THAT(FailureOf("nnet-forward nnet ark:features ark:-"), HasSubstr("holds the space U+3000"));
}

TEST_F(TextFilesTest, AnyUnicodeSpaceSeparatesWords) {
  const std::string aligned = Succeeds(kAlignCommand).out,
                    scored = Succeeds("nnet-forward nnet scp:scp ark,t:-").out;
  PutFile("lexicon", "yes\u00a0y\u2003\nno\u3000n\n");
  PutFile("text", "a\u3000yes\u200b\n\u00a0\nb\u202fno\n");
  PutFile("scp", "a\u00a0matrix\u00a0\nb\u3000matrix[0:0]\n");
  EXPECT_EQ(Succeeds(kAlignCommand).out, aligned);
  EXPECT_EQ(Succeeds("nnet-forward nnet scp:scp ark,t:-").out, scored);
}

}  // namespace
}  // namespace senone
