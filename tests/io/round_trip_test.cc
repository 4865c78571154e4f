// What is written is read back bit for bit, for random sizes, keys and values.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <map>

#include "base/random.h"
#include "base/scratch.h"
#include "io/table_lookup.h"
#include "io/table_writer.h"

namespace senone {
namespace {

class RoundTripTest : public InScratchFolder, public testing::WithParamInterface<int> {
 protected:
  // By key: the rows, the columns and the bits of each value.
  using Bits = std::map<std::string, std::vector<int>>;

  int Below(int end) { return static_cast<int>(random_() % end); }

  // Any printable bytes, UTF-8's included, but those that mean something in a path or an HTK list.
  std::string NextKey() {
    std::string key = fmt::format("{}_", keys_++);
    for (int length = Below(12); length > 0; --length) {
      const auto byte = static_cast<char>('!' + Below(256 - '!'));
      if (!std::string_view("/\\=").contains(byte)) key += byte;
    }
    return key;
  }

  std::vector<int> AnyInts(int count) {
    std::vector<int> values(count);
    for (int& value : values) value = static_cast<int>(random_()) >> Below(32);
    return values;
  }

  HostMatrix AnyMatrix(int rows, int cols) {
    HostMatrix matrix = HostMatrix::Zeros(rows, cols);
    for (float& value : matrix.values) {
      value = std::bit_cast<float>(static_cast<std::uint32_t>(random_()));
      if (std::isnan(value)) value = Below(2) == 0 ? -0.0F : INFINITY;
    }
    return matrix;
  }

  static std::vector<int> BitsOf(const HostMatrix& matrix) {
    std::vector<int> bits{matrix.rows, matrix.rows == 0 ? 0 : matrix.cols};
    for (const float value : matrix.values) bits.push_back(std::bit_cast<int>(value));
    return bits;
  }

  Bits WriteMatrices(TableWriter writer) {
    Bits written;
    for (int count = 0; count < 12; ++count) {
      const std::string key = NextKey();
      const HostMatrix matrix = AnyMatrix(count == 0 ? 0 : Below(60), 1 + Below(40));
      writer.Write(key, ViewOf(matrix));
      written[key] = BitsOf(matrix);
    }
    writer.Commit();
    return written;
  }

  static Bits ReadMatrices(const std::string& rspecifier) {
    Bits read;
    TableReader reader(rspecifier);
    for (HostMatrix matrix; reader.NextMatrix(matrix);) read[reader.Key()] = BitsOf(matrix);
    return read;
  }

 private:
  Random random_{static_cast<std::uint64_t>(GetParam())};
  int keys_ = 0;
};

TEST_P(RoundTripTest, MatricesInArchivesAndTheirLists) {
  for (const char* wspecifier : {"ark,scp:ark,scp", "ark,scp,t:ark,scp"}) {
    const Bits written = WriteMatrices(TableWriter(wspecifier));
    EXPECT_EQ(ReadMatrices("ark:ark"), written) << wspecifier;
    EXPECT_EQ(ReadMatrices("scp:scp"), written) << wspecifier;
  }
}

TEST_P(RoundTripTest, HtkFilesAndTheirList) {
  for (const std::endian order : {std::endian::big, std::endian::little}) {
    const Bits written = WriteMatrices(TableWriter("htk,scp:folder,list", order));
    EXPECT_EQ(ReadMatrices("htk:list"), written);
  }
}

TEST_P(RoundTripTest, Alignments) {
  for (const char* wspecifier : {"ark,scp:ark,scp", "ark,scp,t:ark,scp"}) {
    std::map<std::string, std::vector<int>> written;
    TableWriter writer(wspecifier);
    for (int count = 0; count < 12; ++count) {
      const std::string key = NextKey();
      writer.WriteAlignment(key, written[key] = AnyInts(count == 0 ? 0 : Below(200)));
    }
    writer.Commit();
    for (const char* rspecifier : {"ark:ark", "scp:scp"}) {
      TableLookup<Posterior> table(rspecifier, &ValueReader::Alignment);
      for (const auto& [key, ids] : written) {
        const Posterior* found = table.Find(key);
        ASSERT_NE(found, nullptr) << key;
        std::vector<int> read(found->targets.size());
        std::ranges::transform(found->targets, read.begin(), &Target::id);
        EXPECT_EQ(read, ids) << wspecifier << " " << rspecifier;
      }
    }
  }
}

// Class counts, feature moments and models are made of these.
TEST_P(RoundTripTest, LoneValues) {
  for (const bool binary : {false, true}) {
    const HostMatrix vector = AnyMatrix(1, Below(50)), matrix = AnyMatrix(Below(9), 1 + Below(9));
    const std::vector<int> ints = AnyInts(Below(50));
    Output output("values");
    ValueWriter writer(output, binary);
    writer.Vector(vector.values);
    writer.DoubleMatrix(matrix);
    writer.IntVector(ints);
    output.Commit();
    ReadWholeInput("values", [&](ValueReader& reader) {
      EXPECT_EQ(BitsOf({1, vector.cols, reader.Vector()}), BitsOf(vector));
      HostMatrix read;
      reader.Matrix(read);
      EXPECT_EQ(BitsOf(read), BitsOf(matrix));
      EXPECT_EQ(reader.IntVector(), ints);
      EXPECT_TRUE(reader.AtEnd());
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RoundTripTest, testing::Range(1, 5));

}  // namespace
}  // namespace senone
