#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/input.h"

namespace senone {

// The bytes of one recording: a file, a pipe, or an entry of an archive of Kaldi's or ESPnet's.
class AudioBytes {
 public:
  explicit AudioBytes(const std::string& location);

  const std::string& Name() const { return input_.Name(); }
  bool IsPipe() const { return is_pipe_; }
  bool MayHoldOthers() const { return may_hold_others_; }  // Then only its header says where it ends.
  std::optional<std::int64_t> Left() const;                // Unknown for most pipes.

  // In order. Peek gives fewer bytes only at the end; ReadSome gives what has arrived, and none only there.
  std::string_view Peek(std::size_t count);
  void Skip(std::int64_t count);
  std::size_t ReadSome(std::span<char> to);

  // In any order, from the present place on. Of a pipe, this keeps a copy in memory. Returns the size.
  std::int64_t StartRandomAccess();
  std::size_t ReadAt(std::int64_t offset, std::span<char> to);

  // For a recording that is cut short. That is an Error, but from a pipe only a warning: a program that
  // writes to one cannot go back to correct its header, and its status says whether it ended well.
  void ReportShortfall(std::int64_t stated, std::int64_t found, std::string_view unit) const;

  void Finish() { input_.Finish(); }  // Fails if a command does.

 private:
  std::size_t Clamped(std::size_t count) const;
  void EnterEspnetEntry();

  Input input_;
  bool is_pipe_, may_hold_others_;
  std::optional<std::int64_t> end_;  // Offsets are those of `input_`.
  std::int64_t origin_ = 0;          // Of random access.
  std::string copy_;
};

// The unsigned number in `count` bytes from `offset` on. Bytes that are not there count as 0.
std::uint64_t LittleEndianAt(std::string_view bytes, std::size_t offset, std::size_t count);
std::uint64_t BigEndianAt(std::string_view bytes, std::size_t offset, std::size_t count);

}  // namespace senone
