#include "io/size_limits.h"

#include <numeric>

#include "base/scratch.h"
#include "io/htk/conversion.h"
#include "io/htk/file.h"
#include "io/htk_files.h"
#include "io/table_reader.h"

namespace senone {
namespace {

using testing::HasSubstr;

class SizeLimitsTest : public InScratchFolder {
 protected:
  using Read = std::function<void(ValueReader&)>;

  static void AsMatrix(ValueReader& reader) {
    HostMatrix matrix;
    reader.Matrix(matrix);
  }

  static std::string Refusal(const std::string& bytes, const Read& read, const char* name = "value") {
    PutFile("value", bytes);
    return ErrorOf([&] { ReadWholeInput(name, read); });
  }

  static std::vector<std::string> MatrixHeaders(int rows, int cols) {
    const std::string plain = SizedBytes(rows, cols), compressed = RawBytes(0.0F, 1.0F, rows, cols);
    return {kBinaryMark + "FM " + plain, kBinaryMark + "DM " + plain, kBinaryMark + "CM " + compressed,
            kBinaryMark + "CM2 " + compressed, kBinaryMark + "CM3 " + compressed};
  }
};

TEST_F(SizeLimitsTest, AMatrixPastALimitIsRefusedByItsHeader) {
  for (const auto& [rows, cols, message] : {std::tuple{kLongestSide + 1, 1, "16777217 rows are too many"},
                                            {0, kLongestSide + 1, "16777217 columns are too many"},
                                            {1 << 16, 1 << 15, "65536 x 32768 values are too many"},
                                            {kLongestSide, 0, "16777216 rows, but no columns"}}) {
    for (const std::string& header : MatrixHeaders(rows, cols))
      EXPECT_THAT(Refusal(header, AsMatrix), HasSubstr(message));
  }
}

TEST_F(SizeLimitsTest, AFileIsMeasuredBeforeItsValuesAreRead) {
  for (const std::string& header : MatrixHeaders(kLongestSide, 127)) {
    const std::string bytes = header + std::string(2000, '\0');
    EXPECT_THAT(Refusal(bytes, AsMatrix),
                testing::ContainsRegex("a header states [0-9]+ bytes, and [0-9]+ follow"));
    EXPECT_THAT(Refusal(bytes, AsMatrix, "cat value |"), HasSubstr("the data ends too early"));
  }
}

TEST_F(SizeLimitsTest, ALargeMatrixThatEndsWithItsFileIsRead) {
  HostMatrix large = HostMatrix::Zeros(4200, 1000), read;
  // NOLINTNEXTLINE(modernize-use-ranges): std::ranges::iota takes no floats.
  std::iota(large.values.begin(), large.values.end(), 0.0F);
  const std::string bytes =
      MatrixHeaders(large.rows, large.cols)[0] +
      std::string(reinterpret_cast<const char*>(large.values.data()), 4 * large.values.size());
  PutFile("value", "key " + bytes);
  for (const char* name : {"value:4", "tail -c +5 value |"}) {
    ReadWholeInput(name, [&](ValueReader& reader) { reader.Matrix(read); });
    EXPECT_TRUE(std::exchange(read, {}) == large) << name;
  }
  EXPECT_THAT(Refusal(bytes.substr(0, bytes.size() - 1), AsMatrix),
              HasSubstr("16800000 bytes, and 16799999 follow"));
}

TEST_F(SizeLimitsTest, AListPastTheLimitIsRefusedByItsHeader) {
  for (const auto& [start, read] :
       std::vector<std::pair<std::string, Read>>{{"FV ", &ValueReader::Vector},
                                                 {"DV ", &ValueReader::Vector},
                                                 {"", &ValueReader::IntVector},
                                                 {"", &ValueReader::Alignment},
                                                 {"", &ValueReader::SparseTargets},
                                                 {SizedBytes(1), &ValueReader::SparseTargets}}) {
    const std::string header = kBinaryMark + start;
    EXPECT_THAT(Refusal(header + SizedBytes(kLongestSide + 1), read), HasSubstr("the limit is 16777216"));
    EXPECT_THAT(Refusal(header + SizedBytes(kLongestSide), read), HasSubstr("the data ends too early"));
    EXPECT_THAT(Refusal(header + SizedBytes(-1), read), HasSubstr("is negative"));
  }
}

TEST_F(SizeLimitsTest, TheLimitIsOnAnUtteranceNotOnTheHtkFileThatHoldsIt) {
  PutFile("long", HtkHeaderBytes(kLongestSide + 1, 4, kHtkUser));
  std::filesystem::resize_file("long", 12 + 4 * (kLongestSide + 1));
  EXPECT_THAT(ErrorOf([] { ReadHtkFile(HtkEntry::Of("long"), {}, std::endian::big); }),
              HasSubstr("long: 16777217 frames are too many"));
  EXPECT_EQ(ReadHtkFile(HtkEntry::Of("long[16777210,16777216]"), {}, std::endian::big).frames.rows, 7);
}

TEST_F(SizeLimitsTest, AConversionMustLeaveSomeColumns) {
  HtkFeatures energies{{2, 1, {1, 2}}, HtkKind::Named("MFCC_E"), kTenMilliseconds};
  EXPECT_EQ(ErrorOf([&] { ConvertKind(energies, HtkKind::Named("MFCC"), {}); }),
            "as MFCC: the matrix has 2 rows, but no columns");
}

TEST_F(SizeLimitsTest, RunningOutOfMemoryNamesTheUtterance) {
  PutFile("ark", "u1 [ 1 ]");
  EXPECT_EQ(
      ErrorOf([] { TableReader("ark:ark").Next([](ValueReader& /*reader*/) { throw std::bad_alloc(); }); }),
      "ark, utterance u1: out of memory");
}

}  // namespace
}  // namespace senone
