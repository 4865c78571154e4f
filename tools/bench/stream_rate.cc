// stream-rate PRECISION SECONDS TRANSFORM MODEL
//
// Prints the frames/s of one stream of the streaming library, which gets its frames ten at a time.
#include <chrono>
#include <iostream>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "senone/streaming.h"

namespace {

double FramesPerSecond(const std::vector<std::string>& words) {
  using Precision = senone::StreamingOptions::Precision;
  const std::map<std::string, Precision> precisions{
      {"fp32", Precision::kFp32}, {"bf16", Precision::kBf16}, {"int8", Precision::kInt8}};
  if (words.size() != 4 || !precisions.contains(words[0]))
    throw std::invalid_argument("usage: stream-rate fp32|bf16|int8 SECONDS TRANSFORM MODEL");
  const senone::StreamingModel model(
      words[3], {.precision = precisions.at(words[0]), .feature_transform = words[2], .max_threads = 1});

  constexpr std::size_t kPieceFrames = 10;
  std::vector<float> piece(kPieceFrames * model.InputDim());
  std::mt19937 random;
  std::normal_distribution<float> normal;
  for (float& value : piece) value = normal(random);

  senone::Stream stream(model);
  while (stream.Push(piece).empty()) continue;  // The first scores pay for packing the weights.
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t scores = 0;;) {
    scores += stream.Push(piece).size();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (seconds >= std::stod(words[1])) return static_cast<double>(scores) / model.OutputDim() / seconds;
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::cout << FramesPerSecond({argv + 1, argv + argc}) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "stream-rate: " << error.what() << '\n';
    return 1;
  }
}
