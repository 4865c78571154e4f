// TNet's programs, and HTK features and MLFs in the others.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <numeric>

#include "bin/programs.h"
#include "io/htk_files.h"
#include "model/model_file.h"
#include "nnet/registry.h"

namespace senone {
namespace {

using testing::ContainsRegex;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

// The set `train` in Kaldi's files and in HTK's, a softmax layer `init` for it, and a splicing `transform`
// whose outputs the layer `wide` takes.
class TnetProgramTest : public TrainProgramTest {
 protected:
  static constexpr const char* kLabels = "-I train.mlf -m map";
  static constexpr std::array<double, 12> kInitial{0.1, -0.2, 0.3,  0.4, 0.5, -0.6,
                                                   0.7, 0.8,  -0.9, 0.1, 0.2, 0.3};

  void SetUp() override {
    TrainProgramTest::SetUp();
    labels_ = MakeSet("train", 12);
    std::filesystem::create_directory("fea");
    std::string list, mlf = "#!MLF!#\n";
    TableReader reader("ark:train.feats");
    for (HostMatrix matrix; reader.NextMatrix(matrix);) {
      const std::string file = fmt::format("fea/{}.fea", reader.Key());
      PutFile(file, HtkBytes(kSymbols, matrix.values));
      list += file + "\n";
      mlf += fmt::format("\"*/{}.lab\"\n", reader.Key());
      for (int t = 0; t < matrix.rows; ++t)
        mlf += fmt::format("{} {} {}\n", t * 100000, (t + 1) * 100000,
                           "xyz"[labels_[features_.size() / kSymbols + t]]);
      mlf += ".\n";
      features_.insert(features_.end(), matrix.values.begin(), matrix.values.end());
    }
    PutFile("train.scp", list);
    PutFile("train.mlf", mlf);
    PutFile("map", "x\ny\nz\n");
    PutFile("init", fmt::format("<biasedlinearity> 3 3 m 3 3 {} v 3 {} <softmax> 3 3",
                                fmt::join(std::span(kInitial).first(9), " "),
                                fmt::join(std::span(kInitial).last(3), " ")));
    PutFile("transform", "<expand> 6 3 v 2 -2 1");
    PutFile("wide",
            "<biasedlinearity> 3 6 m 3 6 1 0 0 0 .5 0  0 1 0 0 0 .5  0 0 1 .5 0 0 v 3 0 0 0 <softmax> 3 3");
  }

  // On the CPU, whatever the machine has.
  static std::string OnCpu(const std::string& command) { return "CUDA_VISIBLE_DEVICES= " + command; }
  static std::string Out(const std::string& command) { return Succeeds(OnCpu(command)).out; }

  static std::string Refusal(const std::string& command) {
    const Outcome outcome = Shell(OnCpu(command));
    EXPECT_EQ(outcome.status, 1) << command;
    return outcome.log;
  }

  static double Figure(const std::string& text, const std::string& name) {
    return std::stod(text.substr(text.rfind(name) + name.size()));
  }

  static std::vector<float> ParametersIn(const std::string& name) {
    const Layer layer = ReadModel(name, Components()).layers[0];
    std::vector<float> values = layer.tensors.at("linearity").values;
    values.insert(values.end(), layer.tensors.at("bias").values.begin(),
                  layer.tensors.at("bias").values.end());
    return values;
  }

  std::array<double, 3> Posteriors(const std::array<double, 12>& parameters, int frame) const {
    std::array<double, 3> y{};
    for (std::size_t o = 0; o < 3; ++o) {
      y[o] = std::exp(std::inner_product(&parameters[3 * o], &parameters[3 * o] + 3,
                                         &features_[std::size_t{3} * frame], parameters[9 + o]));
    }
    const double sum = y[0] + y[1] + y[2];
    for (double& value : y) value /= sum;
    return y;
  }

  struct Rule {
    int bunch;
    double step, momentum, decay;  // V = G + momentum V; then subtract step V; then weights times 1 - decay.
  };

  // `init` after the first so many frames, in order, in double precision.
  std::vector<float> TrainedByHand(Rule rule, int frames) const {
    std::array<double, 12> parameters = kInitial, velocity{};
    for (int first = 0; first < frames; first += rule.bunch) {
      for (double& value : velocity) value *= rule.momentum;
      for (int t = first; t < first + rule.bunch; ++t) {
        std::array<double, 3> error = Posteriors(parameters, t);
        error[labels_[t]] -= 1;
        for (int i = 0; i < 12; ++i)
          velocity[i] += i < 9 ? error[i / 3] * features_[3 * t + i % 3] : error[i - 9];
      }
      for (int i = 0; i < 12; ++i)
        parameters[i] = (parameters[i] - rule.step * velocity[i]) * (i < 9 ? 1 - rule.decay : 1);
    }
    return {parameters.begin(), parameters.end()};
  }

  std::vector<int> labels_;
  std::vector<float> features_;
};

TEST_F(TnetProgramTest, EachTrainerKeepsItsLearningRateConvention) {
  const std::string common = "-H init --TARGETMMF=out -n 0.1 --WEIGHTCOST=0.2 --BUNCHSIZE=4 --RANDOMIZE=F";
  for (const auto& [command, rule] : {std::pair<const char*, Rule>{"TNet", {4, 0.1, 0, 0.08}},
                                      {"TNet --MOMENTUM=0.6", {4, 0.04, 0.6, 0.08}},
                                      {"TNetCu --MOMENTUM=0.6", {4, 0.01, 0.6, 0.02}},
                                      {"TNetCu --MOMENTUM=0.6 --GRAD-DIV-FRM=F", {4, 0.04, 0.6, 0.08}},
                                      {"TNetCu --LEARNRATEFACTORS=0.5", {4, 0.0125, 0, 0.01}},
                                      {"TRecurrentCu --MOMENTUM=0.6", {1, 0.04, 0.6, 0.02}}}) {
    Out(fmt::format("{} {} {} 'fea/train00.fea[0,11]'", command, common, kLabels));
    EXPECT_THAT(ParametersIn("out"), Pointwise(FloatNear(1e-6), TrainedByHand(rule, 12))) << command;
    EXPECT_THAT(FileBytes("out"), testing::Not(HasSubstr("Coef"))) << command;
  }
}

TEST_F(TnetProgramTest, FactorsReachNestedLayersAndL1OnlySparseOnes) {
  PutFile("lower", "<discretelinearity> 3 3 2 m 1 1 1 m 2 2 1 0 0 1 v 3 0 0 0");
  Succeeds("nnet-concat lower init both");
  const std::string command =
      fmt::format("TNetCu {} --BUNCHSIZE=4 --RANDOMIZE=F -n 0.1 --L1=100 --TARGETMMF=out", kLabels);
  Out(command + " -H both --LEARNRATEFACTORS=0,1 'fea/train00.fea[0,11]'");
  Succeeds(
      "nnet-copy --remove-first-components=1 out upper && nnet-copy --remove-last-components=2 out frozen && "
      "nnet-copy lower - | cmp - frozen");
  EXPECT_THAT(ParametersIn("upper"), Pointwise(FloatNear(1e-6), TrainedByHand({4, 0.025, 0, 0}, 12)));

  Succeeds("sed s/biased/sparse/ init >sparse");
  Out(command + " -H sparse fea/train00.fea");
  EXPECT_THAT(ReadModel("out", Components()).layers[0].tensors.at("linearity").values,
              testing::Each(FloatNear(0, 0.1)));
}

TEST_F(TnetProgramTest, ResultLinesCountEveryFrameAsTheSchedulersReadThem) {
  double xent = 0, squares = 0;
  std::array<int, 3> frames{}, right{};
  for (int t = 0; t < std::ssize(labels_); ++t) {
    std::array<double, 3> y = Posteriors(kInitial, t);
    xent -= std::log(y[labels_[t]]);
    ++frames[labels_[t]];
    right[labels_[t]] += std::ranges::max(y) == y[labels_[t]] ? 1 : 0;
    y[labels_[t]] -= 1;
    squares += std::inner_product(y.begin(), y.end(), y.begin(), 0.0);
  }
  const std::string options =
      fmt::format("-A -D -V -T 021 -c -H init -S train.scp {} -L \"'*/'\" -X lab", kLabels);
  for (const auto& [program, lines] :
       {std::pair{"TNet", R"(TNET FINISHED \( [0-9.e-]+s \) \[ FPS: \S+ RT: \S+ \] =====.-- CV )"},
        {"TNetCu", R"(TNET CROSSVALIDATION FINISHED \( [0-9.e-]+s \) \[FPS:\S+,RT:\S+\] =====.-- CV )"},
        {"TRecurrentCu", R"(\.{12}.===== TRecurrentCu FINISHED .* =====.-- CV)"}}) {
    const std::string out = Out(fmt::format("{} {}", program, options));
    EXPECT_THAT(
        out, ContainsRegex(fmt::format(R"({}Xent:\S+ frames:{} err/frm:[0-9.]+ correct\[[0-9.]+%\].$)", lines,
                                       labels_.size())));
    EXPECT_NEAR(Figure(out, "Xent:"), xent, 1e-5 * xent);
    EXPECT_NEAR(Figure(out, "correct["), 100.0 * (right[0] + right[1] + right[2]) / labels_.size(), 1e-3);
  }
  EXPECT_NEAR(Figure(Out("TNet -O mse " + options), "-- CV Mse:"), squares, 1e-5 * squares);
  EXPECT_THAT(
      Out("TNet --CONFUSIONMODE=max " + options),
      ContainsRegex(fmt::format("m 3 3\n{} .* y +[0-9.]+% .{}/{}.\n", right[0], right[1], frames[1])));
  EXPECT_THAT(Succeeds(OnCpu("TNetCu " + options)).log, HasSubstr("TNetCu runs on the CPU"));
}

TEST_F(TnetProgramTest, ShortOptionsOverrideLongOnesWhichOverrideTheConfigFile) {
  PutFile(
      "conf",
      "TNET:LEARNINGRATE = 0.3\nLearning_Rate = 0.4\nSOURCEMMF = \"init\"\nTNORM:SEED = x\nUNKNOWN = 1\n");
  const auto rate = [](const std::string& options) {
    return Figure(Out(fmt::format("TNet {} -Cconf {} -M . -o next fea/train00.fea", options, kLabels)),
                  "Learning rate: ");
  };
  EXPECT_EQ(rate(""), 0.3);
  EXPECT_EQ(rate("--learning-rate=0.2"), 0.2);
  EXPECT_EQ(rate("-n0.1 --LEARNINGRATE=0.2"), 0.1);
  EXPECT_TRUE(std::filesystem::exists("init.next"));
  EXPECT_EQ(
      Figure(Out(fmt::format("TNet -c -H init {} -S train.scp,train.scp -S train.scp", kLabels)), "frames:"),
      3 * labels_.size());
}

TEST_F(TnetProgramTest, ASeedFixesTheShuffle) {
  const auto trained = [](int seed) {
    Out(fmt::format("TNet -H init -S train.scp {} --BUNCHSIZE=8 --SEED={} --TARGETMMF=out", kLabels, seed));
    return FileBytes("out");
  };
  const std::string first = trained(1);
  EXPECT_EQ(trained(1), first);
  EXPECT_NE(trained(2), first);
}

TEST_F(TnetProgramTest, MistakesEndWithStatus1AndNoModel) {
  PutFile("nan.fea", HtkBytes(3, {0, NAN, 0}));
  PutFile("long.fea", HtkBytes(3, std::vector<float>(300)));
  PutFile("four", "w x y z");
  for (const auto& [options, message] :
       {std::pair{"--BPTT=1", "unknown option --BPTT"},
        {"-n", "-n needs a value"},
        {"--RANDOMIZE=yes", "--RANDOMIZE: expected one of TRUE, FALSE"},
        {"-O hinge", "-O: expected one of xent, ent, mse"},
        {"--BUNCHSIZE=0", "--BUNCHSIZE: 0 is not between 1 and"},
        {"--LEARNRATEFACTORS=1:1", "has 2 factors, but the model has 1 trainable"},
        {"fea/train00.fea -c", "the option -c must stand before"},
        {"-m four", "the label map has 4 names, but the model has 3 outputs"},
        {"other=fea/train00.fea", "utterance other: train.mlf has no entry for it"},
        {"train00=long.fea", "utterance train00: length mismatch: 100 frames"},
        {"train00=nan.fea", "utterance train00: the features hold NaN"},
        {"-n 1e38", "training diverged"}}) {
    EXPECT_THAT(Refusal(fmt::format("TNet -H init -S train.scp {} --TARGETMMF=out {}", kLabels, options)),
                HasSubstr(message));
  }
  EXPECT_THAT(Refusal(fmt::format("TRecurrentCu -H init -S train.scp {}", kLabels)),
              HasSubstr("give --TARGETMMF"));
  EXPECT_FALSE(std::filesystem::exists("out"));
}

TEST_F(TnetProgramTest, EachExplainsItself) {
  for (const std::string program :
       {"TNet", "TNetCu", "TRecurrentCu", "TFeaCat", "TFeaCatCu", "TNorm", "TNormCu"}) {
    const Outcome bare = Shell(program);
    EXPECT_EQ(bare.status, 255);
    EXPECT_THAT(bare.log, HasSubstr(fmt::format("\nUsage:   {} [options]", program)));
    EXPECT_EQ(Out(program + " --help"), bare.log);
    EXPECT_THAT(Out(program + " --version"), testing::StartsWith(program + " (Senone) "));
  }
}

TEST_F(TnetProgramTest, NoInputIsOverwritten) {
  Succeeds("ln -s init link && cksum init map train.* fea/* >sums");
  const std::string trainer = fmt::format("TNet -H init -S train.scp {} ", kLabels);
  for (const std::string& command :
       {trainer + "--TARGETMMF=link", trainer + "-M .", trainer + "--TARGETMMF=train.mlf",
        trainer + "--TARGETMMF=map", trainer + "--TARGETMMF=fea/../fea/train11.fea",
        std::string("TNorm -H init -S train.scp --TARGETMMF=train.scp"),
        std::string("TFeaCat -H init -S train.scp"), std::string("TFeaCatCu -H init -S train.scp -l fea"),
        std::string("TFeaCat -H init fea/train01.fea=fea/train00.fea x=fea/train01.fea")}) {
    EXPECT_THAT(Refusal(command), HasSubstr("is also an input")) << command;
  }
  Succeeds("cksum init map train.* fea/* | cmp - sums");
}

TEST_F(TnetProgramTest, NoNameReachesAShell) {
  for (const std::string name : {"'touch ran |'", "'| touch ran'"}) {
    for (const char* option :
         {"-C ", "-S ", "-I ", "-m ", "--FEATURETRANSFORM=", "--VARSCALEFN=", "--TARGETMMF=", ""})
      EXPECT_THAT(
          Refusal(fmt::format("TNet -H init -S train.scp {} --TARGETMMF=out {}{}", kLabels, option, name)),
          HasSubstr("touch ran"));
    EXPECT_THAT(Refusal(fmt::format("TFeaCat -l out -H {} fea/train00.fea", name)), HasSubstr("cannot read"));
  }
  EXPECT_THAT(Refusal("TFeaCat -H init '| touch ran=fea/train00.fea'"), HasSubstr("looks like a command"));
  EXPECT_FALSE(std::filesystem::exists("ran"));
}

TEST_F(TnetProgramTest, TFeaCatWritesPosteriorsAndTheirFunctions) {
  Out("TFeaCat -H init -l plain fea/train00.fea");
  Out("TFeaCatCu -H init -l bypass --GMMBYPASS=T x.y=fea/train00.fea");
  Out("TFeaCat -H init -y log --LOGPOSTERIOR=T fea/train00.fea");
  const std::vector<float> plain = HtkValuesIn("plain/train00.fea"), bypass = HtkValuesIn("bypass/x.fea"),
                           logarithms = HtkValuesIn("fea/train00.log");
  ASSERT_EQ(FileBytes("plain/train00.fea").substr(0, 12), FileBytes("fea/train00.fea").substr(0, 12));
  for (int i = 0; i < std::ssize(plain); ++i) {
    const double y = Posteriors(kInitial, i / 3)[i % 3];
    EXPECT_NEAR(plain[i], y, 1e-6);
    EXPECT_NEAR(bypass.at(i), std::sqrt(-2 * std::log(y)), 1e-5);
    EXPECT_NEAR(logarithms.at(i), std::log(y), 1e-5);
  }
  PutFile("zero", "<window> 3 3 v 3 0 0 0");
  Out("TFeaCat -H zero -l floored --LOGPOSTERIOR=T fea/train00.fea");
  EXPECT_THAT(HtkValuesIn("floored/train00.fea"), testing::Each(FloatNear(-87.3365, 1e-3)));
  Out("TFeaCat -H init -l little --NATURALREADORDER=T fea/train00.fea");
  EXPECT_EQ(FileBytes("little/train00.fea"), HtkBytes(3, plain, kHtkUser, 100000, false));
}

TEST_F(TnetProgramTest, WithMarginsAPieceOfAFileGivesWhatItGivesInTheWhole) {
  const std::string model = "-H wide --FEATURETRANSFORM=transform --STARTFRMEXT=2 --ENDFRMEXT=1";
  Out(fmt::format("TFeaCat {} -l out whole=fea/train00.fea 'piece=fea/train00.fea[4,8]'", model));
  const std::vector<float> whole = HtkValuesIn("out/whole");
  EXPECT_THAT(HtkValuesIn("out/piece"), Pointwise(FloatNear(1e-6), std::vector(&whole[12], &whole[27])));

  PutFile("piece.mlf", "*/piece.lab\n0 500000 y\n.\n");
  double xent = 0;
  for (int t = 4; t <= 8; ++t) xent -= std::log(whole[3 * t + 1]);
  const std::string twice = "'piece=fea/train00.fea[4,8]' 'piece=fea/train00.fea[4,8]'";
  EXPECT_NEAR(Figure(Out(fmt::format("TNet -c {} -I piece.mlf -m map {}", model, twice)), "Xent:"), 2 * xent,
              1e-3);
}

TEST_F(TnetProgramTest, MarginsDoNotWarmUpARecurrentState) {
  PutFile("recurrent", "<recurrent> 1 6 m 1 7 1 2 3 -1 -2 -3 4 v 1 0");
  const std::string command = "TFeaCat -H recurrent --FEATURETRANSFORM=transform -S train.scp";
  Out(command + " -l bare");
  Out(command + " -l extended --STARTFRMEXT=5 --ENDFRMEXT=3");
  EXPECT_THAT(HtkValuesIn("extended/train07.fea"),
              Pointwise(FloatNear(1e-6), HtkValuesIn("bare/train07.fea")));
}

TEST_F(TnetProgramTest, TNormCountsNoMarginsAndSparesConstants) {
  PutFile("a", HtkBytes(2, {1, 0.1F, 5, 0.1F}));
  PutFile("identity", "<expand> 2 2 v 1 0");
  EXPECT_THAT(Succeeds("TNorm -H identity --STARTFRMEXT=9 --TARGET-MMF=norm a").log,
              HasSubstr("1 of the 2 values never change"));
  EXPECT_THAT(FileBytes("norm"),
              ContainsRegex(R"(^<bias> 2 2\s+v 2 -3 -0.1\s+<window> 2 2\s+v 2 0.5 1\s+$)"));
}

TEST_F(TnetProgramTest, DenseTargetsComeFromHtkFiles) {
  Succeeds("nnet-forward init htk:train.scp htk,scp:soft,soft.scp");
  const std::string own_outputs = Out("TNetCu -c -O mse -H init -S train.scp --MLFTRANSC=F -L soft -X htk");
  EXPECT_THAT(own_outputs, HasSubstr(fmt::format("frames:{} err/frm:0.0000000000\n", labels_.size())));
  const Outcome kaldi =
      Succeeds("nnet-train-frmshuff --use-gpu=no --cross-validate ark:train.feats htk:soft.scp init");
  EXPECT_NEAR(Figure(kaldi.log, "AvgLoss: "), 0, 1e-6);
}

TEST_F(TnetProgramTest, HtkFilesTrainTheSameModelAsKaldisTables) {
  PutFile("margins", "STARTFRMEXT = 5\nENDFRMEXT = 7\n");
  const auto trained = [](const std::string& arguments) {
    Succeeds(
        fmt::format("rm -rf exp; nnet-train --use-gpu=no --arch=dnn --layers=1 --width=8 --max-epochs=2 "
                    "--learn-rate=0.05 --randomizer-size=40 --minibatch-size=16 {} - exp",
                    arguments));
    return ParametersIn("exp/final.nnet");
  };
  const auto same = Pointwise(FloatNear(1e-5), trained("ark:train.feats ark:train.ali"));
  EXPECT_THAT(trained("htk:train.scp ark:train.ali"), same);
  EXPECT_THAT(trained("--label-map=map ark:train.feats mlf:train.mlf"), same);
  EXPECT_THAT(trained("--label-map=map --htk-config=margins htk:train.scp mlf:train.mlf"), same);
  EXPECT_THAT(trained("--label-map=map --htk-config=margins --memory-limit=64K htk:train.scp mlf:train.mlf"),
              same);

  const std::string one_epoch = "nnet-train-perutt --use-gpu=no";
  Succeeds(one_epoch + " ark:train.feats ark:train.post init kaldi");
  Succeeds(one_epoch + " --label-map=map --htk-config=margins htk:train.scp mlf:train.mlf init htk");
  EXPECT_EQ(FileBytes("htk"), FileBytes("kaldi"));

  Succeeds("nnet-forward exp ark:train.feats ark:kaldi.ark");
  Succeeds("nnet-forward --htk-config=margins exp htk:train.scp htk,scp:out,out.scp");
  EXPECT_THAT(ValuesIn("htk:out.scp"), Pointwise(FloatNear(1e-6), ValuesIn("ark:kaldi.ark")));
  EXPECT_THAT(FailureOf("nnet-forward exp htk:out.scp htk:out"), HasSubstr("is also an input"));
}

TEST_F(TnetProgramTest, ARunsDirectoryKeepsItsHtkConfig) {
  PutFile("config", "TNET:TARGETKIND = USER_Z\nVARSCALEFN = the scales # A comment\n");
  PutFile("the scales", "<VARSCALE> 3 1 4 9");
  const std::string train = "nnet-train --use-gpu=no --max-epochs=0 --label-map=map ",
                    data = " htk:train.scp mlf:train.mlf init exp";
  const auto scores = [](const std::string& arguments) {
    return Out("nnet-forward " + arguments + " ark,t:-");
  };
  const std::string processed = scores("--htk-config=config init htk:train.scp"),
                    plain = scores("init htk:train.scp");
  ASSERT_NE(processed, plain);
  Succeeds(train + "--htk-config=config" + data + " && rm config");
  EXPECT_EQ(scores("exp htk:train.scp"), processed);
  EXPECT_EQ(scores("--htk-config=/dev/null exp htk:train.scp"), plain);
  EXPECT_EQ(scores("exp ark:train.feats"), plain);
  Succeeds("rm exp/final.nnet exp/checkpoint && " + train + data);
  EXPECT_EQ(scores("exp htk:train.scp"), plain);
}

TEST_F(TnetProgramTest, TFeaCatReplacesAllItsFilesOrNone) {
  Out("TFeaCat -H init -l out -S train.scp && cksum out/* >sums");
  PutFile("long",
          HtkBytes(kSymbols, std::vector<float>(300000)));  // So that batches are written before the fault.
  EXPECT_THAT(Refusal("TFeaCat -H init -l out --LOGPOSTERIOR=T fea/* a=long b=long absent"),
              HasSubstr("absent"));
  Succeeds("cksum out/* | cmp - sums");
  EXPECT_EQ(FilesIn("out").size(), 12);
}

TEST_F(TnetProgramTest, TheHtkRecipeRunsNoFilesName) {
  LinkStoredFiles();
  PutFile("touch ran |", "x y z");
  EXPECT_THAT(
      Refusal(fmt::format(
          "SENONE_BIN='{}' stored/../../../egs/htk/run.sh train.scp train.scp train.mlf 'touch ran |'",
          SENONE_BIN_DIR)),
      HasSubstr("would be run as a command"));
  EXPECT_FALSE(std::filesystem::exists("ran"));
}

TEST_F(TnetProgramTest, TheHtkRecipeLearns) {
  LinkStoredFiles();
  PutFile("a,b (2).scp", FileBytes("train.scp"));
  const std::string out =
      Out(fmt::format("SENONE_BIN='{}' stored/../../../egs/htk/run.sh --arch rnn --epochs 5 train.scp "
                      "'a,b (2).scp' train.mlf map -- "
                      "--layers=1 --width=16 --learn-rate=0.05 --batch-size=5",
                      SENONE_BIN_DIR));
  EXPECT_GT(Figure(out, "correct["), 90);
  EXPECT_EQ(FilesIn("exp/htk/rnn/loglikes").size(), 12);
}

}  // namespace
}  // namespace senone
