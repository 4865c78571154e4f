// score-live MODEL-OR-EXP-DIR: reads a frame from each line of standard input, and prints each frame's
// posteriors as soon as they are ready.
#include <senone/streaming.h>

#include <exception>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace {

void PrintRows(const std::vector<float>& scores, std::size_t width) {
  for (std::size_t i = 0; i < scores.size(); ++i)
    std::cout << scores[i] << ((i + 1) % width == 0 ? '\n' : ' ');
  std::cout.flush();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "Usage: score-live MODEL-OR-EXP-DIR < frames > posteriors\n";
    return 1;
  }
  const senone::StreamingModel model(argv[1]);
  std::cerr << "Posteriors lag by at most " << model.Delay() << " frames\n";

  constexpr std::size_t kFramesInPush = 10;
  senone::Stream stream(model);
  std::vector<float> frames;
  for (float value = 0; std::cin >> value;) {
    frames.push_back(value);
    if (frames.size() < kFramesInPush * model.InputDim()) continue;
    PrintRows(stream.Push(frames), model.OutputDim());
    frames.clear();
  }
  if (!std::cin.eof()) throw std::runtime_error("standard input holds something other than numbers");
  PrintRows(stream.Push(frames), model.OutputDim());
  PrintRows(stream.Finish(), model.OutputDim());
  return 0;
} catch (const std::exception& error) {
  std::cerr << "score-live: " << error.what() << '\n';
  return 1;
}
