// senone-fuzz-seeds STORED CORPUS: writes each target's first inputs to CORPUS/TARGET. Those of models and
// checkpoints come from the stored files.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "fuzz/parts.h"
#include "io/value_reader.h"
#include "model/model_file.h"
#include "nnet/registry.h"

namespace senone::fuzz {
namespace {

namespace fs = std::filesystem;

template <class... Values>
std::string Raw(Values... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

template <class... Values>
std::string Sized(Values... values) {
  return (Raw(static_cast<char>(sizeof values), values) + ...);
}

const std::string kBinary("\0B", 2);

class Corpus {
 public:
  explicit Corpus(fs::path folder) : folder_(std::move(folder)) {}

  // A file for a seed in the making. A seed takes its place.
  fs::path Next(const char* target) const {
    fs::create_directories(folder_ / target);
    return folder_ / target / fmt::format("seed-{}", count_);
  }

  void Add(const char* target, const std::vector<std::string>& parts) {
    Store(Next(target), fmt::to_string(fmt::join(parts, kNextPart)));
    ++count_;
  }

 private:
  fs::path folder_;
  int count_ = 0;
};

void AddTables(Corpus& corpus) {
  const std::string codes = "0123456789abcdefghijklmnopqrstuvwxyz", header = Raw(-1.0F, 2.0F, 2, 2);
  const std::vector<std::string> values{kBinary + "FM " + Sized(2, 2) + Raw(1.0F, 2.0F, 3.0F, 4.0F),
                                        kBinary + "DM " + Sized(1, 2) + Raw(1.0, 2.0),
                                        kBinary + "CM " + header + codes.substr(0, 20),
                                        kBinary + "CM2 " + header + codes.substr(0, 8),
                                        kBinary + "CM3 " + header + codes.substr(0, 4),
                                        kBinary + "FV " + Sized(1) + Raw(1.0F),
                                        kBinary + "DV " + Sized(1) + Raw(1.0),
                                        kBinary + Sized(2, 7, 8),
                                        kBinary + Sized(2) + Raw(7, 8),
                                        kBinary + Sized(2, 1, 7, 1.0F, 2, 7, 0.5F, 8, 0.5),
                                        kBinary + Sized(0.5F),
                                        "[\n 1 2e-3\n -3 +4 ]\n",
                                        "[ 1 2 ]\n",
                                        "7 8 9\r\n",
                                        "[ 7 1 ] [ 7 0.5 8 0.5 ] [ ]\n",
                                        "0.5\n"};
  for (const std::string& value : values) {
    corpus.Add("tables",
               {fmt::format("u1 {0}u2 {0}", value), "u1 a:3\nu2 c\nu3 a:3[0:1,:]\nu4 cat c |\n", value});
  }
}

std::string PrototypeOf(const Layer& layer) {
  std::string line =
      fmt::format("<{}> <InputDim> {} <OutputDim> {}", layer.type->name, layer.input_dim, layer.output_dim);
  for (const SettingSpec& spec : layer.type->settings) {
    std::string value = fmt::to_string(layer.Setting(spec.name));
    if (!spec.words.empty()) value = spec.words[layer.Count(spec.name)];
    if (spec.use == SettingSpec::kStoredFlag) value = value == "0" ? "F" : "T";
    line += fmt::format(" <{}> {}", spec.name, value);
  }
  return line + "\n";
}

// A seed for each component, in each syntax.
void AddModels(Corpus& corpus, const Model& stored) {
  for (const Layer& layer : stored.layers) {
    const auto add = [&](const char* target, ModelFormat format, bool binary) {
      WriteModel({{layer}, format}, Components(), {binary}, corpus.Next(target).string());
      corpus.Add(target, {Load(corpus.Next(target))});
    };
    add("kaldi_model", ModelFormat::kKaldi, true);
    add("kaldi_model", ModelFormat::kKaldi, false);
    add("tnet_model", ModelFormat::kTnet, false);
    corpus.Add("prototype", {PrototypeOf(layer)});
  }
}

// What is read, but not written.
void AddDialects(Corpus& corpus) {
  corpus.Add("kaldi_model",
             {"<Transmit> 2 2 <TimeShift> 2 2 <Shift> 5 <ReLU> 2 2 <Dropout> 2 2 <DropoutRetention> 0.8"});
  for (const char* model :
       {"<transpose> 6 6 2 <sigmoid> 6 6", "<blocklinearity> 2 4 m 1 2 1 2",
        "<sharedlinearity> 2 4 2 m 1 2 1 2 v 1 3", "<discretelinearity> 3 3 2 m 1 2 1 2 m 2 1 3 4 v 3 5 6 7",
        "<sparselinearity> 1 1 m 1 1 3 v 1 5 m 1 1 0 m 1 1 9"})
    corpus.Add("tnet_model", {model});
  for (const char* line :
       {"<Splice> <OutputDim> 8 <BuildVector> -1:0 2:2:5 </BuildVector>", "<Copy> <ReadVector> [ 2 1 ]",
        "<Transmit>", "<TimeShift> <Shift> 5", "<BlockSoftmax> <BlockDims> 1:1",
        "<LinearTransform> <ReadMatrix> d",
        "<Rbm> <VisibleType> bern <HiddenType> gauss <VisibleBiasCmvnFilename> c",
        "<ParallelComponent> <NestedNnetProto> b </NestedNnetProto>",
        "<ParallelComponent> <NestedNnetFilename> c",
        "<SentenceAveragingComponent> <OutputDim> 4 <NestedNnetProto> b",
        "<MultiBasisComponent> <InputDim> 4 <SelectorProto> b",
        "<MultiBasisComponent> <InputDim> 4 <SelectorFilename> c <BasisProto> b",
        "<MultiBasisComponent> <InputDim> 4 <SelectorProto> b <BasisFilenameVector> c c",
        "<FramePoolingComponent> <FeatureDim> 2 <CentralOffset> [0] <PoolSize> [-1] <PoolWeight> [1]"}) {
    std::string prototype = line;
    prototype.insert(prototype.find('>') + 1, " <InputDim> 2 <OutputDim> 2");  // Later ones override these.
    corpus.Add("prototype",
               {fmt::format("<NnetProto>\n{}\n</NnetProto>", prototype),
                "<Softmax> <InputDim> 2 <OutputDim> 2", "<AddShift> 2 2 [ -0.5 0 ]", "[ 1 2\n 3 4 ]"});
  }
}

void AddCheckpoint(Corpus& corpus, const fs::path& path) {
  constexpr std::size_t kChecksumBytes = 17;
  Input input(path.string());
  ValueReader reader(input);
  reader.Token();
  reader.Int();
  const std::string text(input.Take(reader.Int()));
  const std::string_view rest = input.Peek(fs::file_size(path));
  corpus.Add("checkpoint", {"", text, kBinary + std::string(rest.substr(0, rest.size() - kChecksumBytes))});
  corpus.Add("checkpoint", {Load(path)});
}

// The masks below pick the file ./d out of these names.
constexpr const char* kHtkList = "d1=a[1,2]\n\"x/./d2.fea\"{0.5}\n";
constexpr const char* kHtkKeys =
    "# Features\nSTARTFRMEXT = 2\nTNET:ENDFRMEXT = 01\nHPARM:TARGETKIND = MFCC\nNATURALREADORDER = "
    "T\nDELTAWINDOW = 1\n";
constexpr const char* kNormalisingKeys =
    "CMEANDIR = .\nCMEANMASK = %?*\nVARSCALEMASK = '%*'\nVARSCALEFN = d\n";

void AddHtk(Corpus& corpus) {
  const auto header = [](int rows, int row_bytes, int kind) {
    return Raw(rows, 100000, static_cast<std::uint16_t>(row_bytes), static_cast<std::uint16_t>(kind));
  };
  const std::string frame = Raw(1.0F, 2.0F, 3.0F, 4.0F), frames = frame + frame + frame;
  const std::string statistics =
      "<CEPSNORM> <ANON> <MEAN> 4 1 2 3 4 <VARIANCE> 4 1 2 3 4 <VARSCALE> 4 1 1 1 1";
  for (const char* keys : {kHtkKeys, kNormalisingKeys, "TARGETKIND = MFCC_E_D_A_Z",
                           "TARGETKIND = ANON_E_N_D\nDERIVWINDOWS = 3_1"}) {
    for (const std::string& file : {header(3, 16, 014) + frames, header(3, 16, 0506) + frames,
                                    header(7, 8, 032106) + frames + Raw(1.0, std::int16_t{0})})
      corpus.Add("htk", {file, kHtkList, keys, statistics});
  }
  gzFile packed = gzopen(corpus.Next("htk").c_str(), "wb");
  gzputs(packed, "1 2\n3 4\n5 6\n");
  gzclose(packed);
  corpus.Add("htk", {Load(corpus.Next("htk")), "a.gz[0,1]"});
  corpus.Add("htk", {"1 2\n3 4\n", "a.gz", kHtkKeys});
}

void AddLabels(Corpus& corpus) {
  for (const char* pattern : {"\"*/u1.lab\"", "x/u1.lab", "'*u?.*'", "x\\%1*"}) {
    corpus.Add("mlf",
               {fmt::format("#!MLF!#\n{}\n0 200000 p\n200000 600000 q -1.5\n.\n\"*\"\n0 9 r\n.\n", pattern),
                "p\nq\n", "x/u1.fea y/./u2=a[9,50000]"});
  }
}

void AddLexicons(Corpus& corpus) {
  for (const char* lexicon : {";;; CMUdict\n#HASH  HH AE1\nA  AH0\nA(2)  EY1 # a remark\n",
                              "go\t0.9\t0.1\t1.2\t0.9\tg ow\nCaf\u00e9\t1\tk\u00a0a\n",
                              "\\'EM [them] 0.5 eh m sp\n\"A\\040B\" [] sil\n"})
    corpus.Add("lexicon", {lexicon, "topology chain\nphones sil a b\nvariant 1 2 *\nvariant * 1 3\n"});
}

void AddAudio(Corpus& corpus) {
  const std::string samples(800, '\1');
  const auto wav = [&](std::int16_t tag, std::int16_t channels, int rate, int length) {
    return "RIFF" + Raw(836) + "WAVEfmt " + Raw(16, tag, channels, rate, 2 * channels * rate) +
           Raw(static_cast<std::int16_t>(2 * channels), std::int16_t{16}) + "data" + Raw(length) + samples;
  };
  const std::string mp3_frame = "\xff\xf3\x28\xc0" + std::string(68, '\0');
  std::string sphere =
      "NIST_1A\n   1024\nsample_count -i 400\nsample_n_bytes -i 2\nchannel_count -i 1\n"
      "sample_byte_format -s2 01\nsample_rate -i 8000\nend_head\n";
  sphere.resize(1024, ' ');
  for (const std::string& file :
       {wav(1, 1, 8000, 800), wav(1, 2, 4000, 0), wav(0x11, 1, 8000, 0), sphere + samples,
        "AUDIO\2" + Raw(std::int16_t{844}) + wav(1, 1, 8000, 800), "u " + wav(1, 1, 8000, 800),
        std::string("ID3\3\0\0\0\0\0\0", 10).append(mp3_frame).append(mp3_frame).append(mp3_frame),
        "OggS" + Raw(std::int16_t{0x600}) + std::string(20, '\0') + "\1\10OpusHead"}) {
    corpus.Add("audio", {file, "r a\ns a:2\nt ./a\n", "u r 0 0.03\nv t 0.01 -1 0\nw s 0 0.4\n",
                         "--sample-frequency=8000\n--num-mel-bins=40 # A remark\n--dither=0.5\n"});
  }
}

void AddLanguageModels(Corpus& corpus) {
  constexpr const char* kArpa =
      "\\data\\\nngram 1=4\nngram 2=2\nngram "
      "3=2\n\n\\1-grams:\n-99\t<s>\t-0.5\n-1\t</s>\n-2\t<unk>\n-0.5\ta\t-1e-1\n\n"
      "\\2-grams:\n-0.1\t<s> a\t-0.2\n-inf\ta a\n\n\\3-grams:\n-0.3\t<s> a </s>\n-0.3\ta <unk> "
      "a\n\n\\end\\\n";
  gzFile packed = gzopen(corpus.Next("arpa").c_str(), "wb");
  gzputs(packed, kArpa);
  gzclose(packed);
  corpus.Add("arpa", {Load(corpus.Next("arpa"))});
  corpus.Add("arpa", {kArpa});
  corpus.Add("arpa", {"one two\r\n<s> two two three </s>\n\none\n"});
}

void AddOptions(Corpus& corpus) {
  corpus.Add(
      "options",
      {"--arch=lstm # A comment\n--Learn_Rate=1e-3\n--layers=2\n--dropout-schedule=0,0.3@0.5,0\n", kHtkKeys});
  corpus.Add("options", {"--htk-config=b\n--optimizer=sgd\n--momentum=0.5\n--batching=online\n--bptt=3\n",
                         kNormalisingKeys});
  corpus.Add("options",
             {"--version\n--help=false\n--config=c\n",
              "LEARNINGRATE = 0.5\nLEARNRATEFACTORS = 0:0.5,1\nTARGETKIND = PLP_0_D\nDERIVWINDOWS = 3_1\n"});
}

}  // namespace
}  // namespace senone::fuzz

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace senone;
  if (argc != 3) return 1;
  fuzz::Corpus corpus(argv[2]);
  const std::filesystem::directory_iterator stored(argv[1]);
  for (const std::filesystem::path& path : std::set<std::filesystem::path>(begin(stored), end(stored))) {
    if (path.extension() == ".kaldi") AddModels(corpus, ReadModel(path.string(), Components()));
    if (path.extension() == ".checkpoint") AddCheckpoint(corpus, path);
  }
  for (const auto add : {fuzz::AddTables, fuzz::AddDialects, fuzz::AddHtk, fuzz::AddLabels, fuzz::AddLexicons,
                         fuzz::AddLanguageModels, fuzz::AddAudio, fuzz::AddOptions})
    add(corpus);
}
