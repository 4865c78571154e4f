// The syntax of pronunciation dictionaries: `WORD[(N)] [[OUTPUT]] [NUMBER...] PHONE... [# REMARK]`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "language/lexicon.h"

namespace senone {

// Each word's pronunciations, in the file's order. Errors name the file.
std::map<std::string, std::vector<Lexicon::Pronunciation>> ReadLexiconFile(const std::string& name);

// With HTK's octal escapes for whatever would be read as something else.
std::string LexiconLine(const std::string& word, const Lexicon::Pronunciation& pronunciation);

}  // namespace senone
