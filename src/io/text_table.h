// The text files of a Kaldi data directory, such as `text`, `utt2spk` and `wav.scp`: a key and more on each
// line.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace senone {

// Any Unicode space separates words.
struct TextLine {
  std::string key;
  std::string rest;  // Trimmed; it may be empty.

  static TextLine Of(std::string_view line);
  std::vector<std::string> Fields() const;  // The words of `rest`.
};

// Removes the first word from the text, and returns it. Empty if there is none.
std::string_view TakeWord(std::string_view& text);

// In these three, line endings, byte order marks, blank lines and the kind of blanks between fields make no
// difference. The first two name the input in any error, and return that name. Lines come trimmed.
std::string ForEachLine(std::string_view name, const std::function<void(std::string_view)>& visit);
std::string ForEachWord(std::string_view name, const std::function<void(std::string_view)>& visit);
std::vector<TextLine> ReadTextLines(std::string_view name);

// A whole file in which no key occurs twice.
class TextTable {
 public:
  explicit TextTable(std::string_view name);

  const std::string& Name() const { return name_; }
  std::string Where(std::string_view key) const;  // The file and the utterance, for messages.
  const std::vector<TextLine>& Lines() const { return lines_; }
  const TextLine* Find(const std::string& key) const;  // Null if there is no such key.

 private:
  std::string name_;
  std::vector<TextLine> lines_;
  std::map<std::string, std::size_t> index_;
};

}  // namespace senone
