#include "cli/command_line.h"

#include <cstdint>

#include "base/log.h"
#include "base/scratch.h"

namespace senone {
namespace {

using testing::HasSubstr;
using CommandLineTest = InScratchFolder;
using Words = std::vector<const char*>;

// The values of a small program's options, then its arguments.
std::string Parsed(Words words) {
  enum class Side : std::uint8_t { kLeft, kRight };
  words.insert(words.begin(), {"program", "--print-args=false"});
  CommandLine command_line({"program", "[<a>] [<b>]", "Parses.", "a b"}, static_cast<int>(words.size()),
                           words.data());
  bool flag = false;
  int count = 1;
  float rate = 0.5;
  std::string name = "none";
  Side side = Side::kLeft;
  command_line.Add("flag", &flag, "");
  command_line.Add("num-items", &count, "", {1, 100});
  command_line.Add("rate", &rate, "", {0});
  command_line.Add("name", &name, "");
  command_line.AddChoice<Side>("side", &side, {{"left", Side::kLeft}, {"right", Side::kRight}}, "");
  const std::vector<std::string> arguments = command_line.Parse(0, 2);
  std::string text =
      fmt::format("{} {} {:g} {} {}", flag, count, rate, name, side == Side::kLeft ? "L" : "R");
  for (const std::string& argument : arguments) text += " <" + argument + ">";
  return text;
}

TEST_F(CommandLineTest, FollowsKaldisSyntax) {
  PutFile("conf", "\xef\xbb\xbf# A comment\r\n\r\n  --num_items=7  # seven\r\n--flag\r\n--name=two words");
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "false 1 0.5 none L"},
      {{"--flag", "false"}, "true 1 0.5 none L <false>"},
      {{"--flag=T"}, "true 1 0.5 none L"},
      {{"--flag=1"}, "true 1 0.5 none L"},
      {{"--flag", "--flag=FALSE"}, "false 1 0.5 none L"},
      {{"--flag", "--flag=f"}, "false 1 0.5 none L"},
      {{"--flag", "--flag=0"}, "false 1 0.5 none L"},
      {{"--num-items=2", "--NUM_items=100"}, "false 100 0.5 none L"},
      {{"--rate=1e-3", "--side=right"}, "false 1 0.001 none R"},
      {{"--name="}, "false 1 0.5  L"},
      {{"--name=ark:copy --x=Y |"}, "false 1 0.5 ark:copy --x=Y | L"},
      {{"-", ""}, "false 1 0.5 none L <-> <>"},
      {{"--", "--flag"}, "false 1 0.5 none L <--flag>"},
      {{"--config="}, "false 1 0.5 none L"},
      {{"--config=conf"}, "true 7 0.5 two words L"},
      {{"--num-items=3", "--config=conf", "--flag=false"}, "false 3 0.5 two words L"}};
  for (const auto& [words, expected] : cases) EXPECT_EQ(Parsed(words), expected);
}

TEST_F(CommandLineTest, NamesTheOptionAtFault) {
  PutFile("conf", "rate=1\n");
  const std::vector<std::pair<Words, std::string>> cases = {
      {{"--num=3"}, "unknown option --num"},
      {{"--=3"}, "unknown option --;"},
      {{"--rate", "0.1"}, "write --rate=VALUE"},
      {{"--flag=yes"}, "--flag: expected true or false, found 'yes'"},
      {{"--flag="}, "--flag: expected true or false"},
      {{"--num-items=2.5"}, "--num-items: expected a whole number"},
      {{"--num-items=0"}, "--num-items: 0 is below"},
      {{"--num-items=101"}, "--num-items: 101 is above"},
      {{"--rate=0,1"}, "--rate: expected a number"},
      {{"--rate=nan"}, "--rate: expected a finite number"},
      {{"--side=up"}, "--side: expected left|right"},
      {{"a", "--flag"}, "--flag must stand before the arguments"},
      {{"--config", "conf"}, "write --config=VALUE"},
      {{"--config=absent"}, "cannot read absent"},
      {{"--config=conf"}, "conf: expected a line '--name=value', found 'rate=1'"}};
  for (const auto& each : cases) EXPECT_THAT(ErrorOf([&] { Parsed(each.first); }), HasSubstr(each.second));
}

}  // namespace
}  // namespace senone
