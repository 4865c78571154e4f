#include "io/input_pause.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scratch.h"
#include "io/table_reader.h"

namespace senone {
namespace {

using InputPause = InScratchFolder;

TEST_F(InputPause, AHandlersErrorIsNotExcusedAsTheTables) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  const int writer = open("pipe", O_RDWR | O_CLOEXEC);
  ASSERT_EQ(write(writer, "u [ 1 ", 6), 6);
  TableReader reader("ark,p:pipe");
  HostMatrix matrix;
  const auto read = [&] { reader.NextMatrix(matrix); };
  EXPECT_EQ(ErrorOf([&] { WatchForPauses(read, [] { throw Error("the disk is full"); }); }),
            "the disk is full");
  close(writer);
}

}  // namespace
}  // namespace senone
