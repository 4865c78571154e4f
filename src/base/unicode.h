// Text in any script. Unless a function says otherwise, bytes that are not UTF-8 pass through unchanged.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace senone {

// Normal form C, in which a letter and its accent are one character wherever Unicode has one for them.
std::string Nfc(std::string_view text);

// A form that is the same for texts that differ only in letter case or in normal form.
std::string FoldCase(std::string_view text);

// The characters of a word, after NFC. Invalid UTF-8 is an Error.
std::vector<std::string> Letters(std::string_view word);

// In these three, a space is any of Unicode's: ASCII blanks, the no-break and ideographic spaces, the
// zero-width ones, and the rest.
std::vector<std::string_view> SplitAtSpaces(std::string_view text);
bool HasSpace(std::string_view text);

// For a name that only ASCII blanks end. Any other space in it is an Error that gives its code point.
void RefuseUnusualSpace(std::string_view name);

}  // namespace senone
