// What the tests of programs share: a shell to run them in, and a small corpus to train on.
#pragma once

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/random.h"
#include "base/scratch.h"
#include "io/table_reader.h"

namespace senone {

struct Outcome {
  int status;
  std::string out, log;
};

// Runs a shell command in which the built programs come first.
inline Outcome Shell(const std::string& command) {
  const int status =
      std::system(fmt::format("export PATH='{}':$PATH OMP_NUM_THREADS=1; ({}) </dev/null >stdout 2>stderr",
                              SENONE_BIN_DIR, command)
                      .c_str());
  return {WEXITSTATUS(status), FileBytes("stdout"), FileBytes("stderr")};
}

inline Outcome Succeeds(const std::string& command) {
  Outcome outcome = Shell(command);
  EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.log;
  return outcome;
}

// The error alone: the log also echoes the command, which names every file.
inline std::string FailureOf(const std::string& command) {
  const Outcome outcome = Shell(command);
  EXPECT_EQ(outcome.status, 255) << command << "\n" << outcome.log;
  return outcome.log.substr(std::min(outcome.log.find("ERROR ("), outcome.log.size()));
}

inline bool BuiltWithMpi() { return std::filesystem::exists(SENONE_BIN_DIR "/../lib/libsenone-mpi.so"); }

inline std::string Mpirun(int ranks) {
  // Open MPI leaks, which a sanitizer would hold against the program.
  return fmt::format(
      "ASAN_OPTIONS=detect_leaks=0 timeout 120 mpirun --allow-run-as-root --oversubscribe --bind-to none -np "
      "{} ",
      ranks);
}

inline std::vector<float> ValuesIn(const std::string& rspecifier) {
  std::vector<float> values;
  TableReader reader(rspecifier);
  for (HostMatrix matrix; reader.NextMatrix(matrix);) {
    values.insert(values.end(), matrix.values.begin(), matrix.values.end());
  }
  return values;
}

// Makes tests/model/stored appear as `stored`.
inline void LinkStoredFiles() {
  namespace fs = std::filesystem;
  // A compiler cache makes __FILE__ relative to the build folder.
  const fs::path tests = (fs::path(SENONE_BIN_DIR).parent_path() / __FILE__).parent_path().parent_path();
  fs::create_directory_symlink(tests / "model/stored", "stored");
}

// Each frame shows one of three symbols, with noise. Its label is the symbol `lag` frames earlier, so
// only a network that sees that frame can learn it.
class TrainProgramTest : public InScratchFolder {
 protected:
  static constexpr int kSymbols = 3;

  // Writes NAME.feats and the targets NAME.ali, .post and .matrix. Returns the labels. In a sorted set each
  // utterance has a single symbol, and those of one symbol lie together.
  std::vector<int> MakeSet(const std::string& name, int utterances, int lag = 0, bool sorted = false) {
    std::normal_distribution<float> noise(0, 0.2F);
    std::map<std::string, std::string> files;
    std::vector<int> labels;
    for (int u = 0; u < utterances; ++u) {
      std::vector<int> symbols(15 + random_() % 20);
      for (int& symbol : symbols) symbol = static_cast<int>(random_() % kSymbols);
      if (sorted) std::ranges::fill(symbols, u * kSymbols / utterances);
      std::string feats, ali, post, matrix;
      for (int t = 0; t < std::ssize(symbols); ++t) {
        const int label = symbols[std::clamp<int>(t - lag, 0, std::ssize(symbols) - 1)];
        labels.push_back(label);
        ali += fmt::format(" {}", label);
        post += fmt::format(" [ {} 1 ]", label);
        for (int s = 0; s < kSymbols; ++s) {
          const char blank = s == 0 ? '\n' : ' ';
          feats += fmt::format("{}{}", blank, (s == symbols[t] ? 1.0F : -1.0F) + noise(random_));
          matrix += fmt::format("{}{:d}", blank, s == label);
        }
      }
      const std::string key = fmt::format("{}{:02}", name, u);
      files[".feats"] += fmt::format("{} [{} ]\n", key, feats);
      files[".ali"] += key + ali + "\n";
      files[".post"] += key + post + "\n";
      files[".matrix"] += fmt::format("{} [{} ]\n", key, matrix);
    }
    for (const auto& [extension, text] : files) PutFile(name + extension, text);
    return labels;
  }

  // Writes `proto`: the hidden layers, which give 12 values, under an output layer.
  static void MakePrototype(const std::string& hidden) {
    PutFile("proto", hidden +
                         "\n<AffineTransform> <InputDim> 12 <OutputDim> 3 <ParamStddev> 0.5 <BiasMean> 0"
                         "\n<Softmax> <InputDim> 3 <OutputDim> 3\n");
  }

  // Trains on the CPU, whatever the machine has, and returns the model's bytes.
  static std::string Trained(const std::string& options, const std::string& targets = "train.ali") {
    std::filesystem::remove_all("exp");
    Succeeds(fmt::format("nnet-train --use-gpu=no {} ark:train.feats ark:{} proto exp", options, targets));
    return FileBytes("exp/final.nnet");
  }

  // The share of new frames that exp/ labels rightly, when it is used as a decoding script would.
  double Accuracy(int lag) {
    const std::vector<int> labels = MakeSet("test", 20, lag);
    Succeeds(
        "nnet-forward --no-softmax=true --class-frame-counts=exp/ali_train_pdf.counts "
        "--feature-transform=exp/final.feature_transform exp/final.nnet ark:test.feats ark:scores");
    const std::vector<float> scores = ValuesIn("ark:scores");
    if (scores.size() != labels.size() * kSymbols) return 0;
    double right = 0;
    auto row = scores.begin();
    for (const int label : labels) {
      right += std::max_element(row, row + kSymbols) == row + label ? 1 : 0;
      row += kSymbols;
    }
    return right / static_cast<double>(labels.size());
  }

 private:
  Random random_{11};
};

inline const std::string kDnn =
    "<AffineTransform> <InputDim> 3 <OutputDim> 12 <ParamStddev> 0.5\n<Sigmoid> <InputDim> 12 <OutputDim> 12";
inline const std::string kDropoutDnn = kDnn + "\n<Dropout> <InputDim> 12 <OutputDim> 12 <DropoutRate> 0.1";
inline const std::string kSplicing = "<Splice> <InputDim> 3 <OutputDim> 12 <BuildVector> -2:1 </BuildVector>";
inline const std::string kLstm = "<LstmProjected> <InputDim> 3 <OutputDim> 12 <CellDim> 16 <ParamRange> 0.4";
inline const std::string kBlstm =
    "<BlstmProjected> <InputDim> 3 <OutputDim> 12 <CellDim> 10 <ParamRange> 0.4";
inline const std::string kRecurrent = "<CuRecurrent> <InputDim> 3 <OutputDim> 12 <ParamScale> 1";

}  // namespace senone
