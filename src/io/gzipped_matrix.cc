#include "io/gzipped_matrix.h"

#include <zlib.h>

#include <memory>

#include "base/log.h"
#include "io/input.h"
#include "io/value_reader.h"

namespace senone {

HostMatrix ReadGzippedMatrix(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) FailWithErrno("cannot read it");
  Input input([&](char* to, std::size_t most) -> std::size_t {
    const std::size_t count = gzfread(to, 1, most, file.get());
    int status = Z_OK;
    const char* message = gzerror(file.get(), &status);
    if (status != Z_OK) Fail("cannot unpack {}", message);
    return count;
  });
  input.SkipByteOrderMark();
  HostMatrix matrix;
  ValueReader reader(input);
  while (!reader.AtEnd()) reader.TextRow(matrix);
  return matrix;
}

}  // namespace senone
