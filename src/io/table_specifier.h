#pragma once

#include <string>
#include <string_view>

namespace senone {

// Kaldi's `flags:name` for a table to read or write, such as `ark,s,cs:-` or `ark,scp:a.ark,a.scp`.
struct TableSpecifier {
  bool archive = false;        // ark
  bool script = false;         // scp
  bool htk = false;            // htk: a list of HTK files to read, or a folder to write them in.
  bool mlf = false;            // mlf
  bool text = false;           // t
  bool flush = false;          // f
  bool sorted = false;         // s: the table's keys are in order.
  bool called_sorted = false;  // cs: keys are asked for in order.
  bool once = false;           // o: no key is asked for twice.
  bool permissive = false;     // p: what cannot be read counts as absent.
  std::string name;

  static TableSpecifier Of(std::string_view text);
  static TableSpecifier ForReading(std::string_view rspecifier);
};

}  // namespace senone
