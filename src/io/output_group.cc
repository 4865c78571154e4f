#include "io/output_group.h"

#include <utility>

#include "base/log.h"
#include "io/input_files.h"

namespace senone {

void OutputGroup::Add(Output& output, Durability durability) {
  std::unique_ptr<AtomicFile> file = output.Finish();
  if (!file) return;
  if (paths_.contains(file->Path())) Fail("{} would be written twice", file->Path());
  file->SetAside(durability);
  paths_.insert(files_.emplace_back(std::move(file))->Path());
}

void OutputGroup::Commit() {
  // A later utterance may have been read from the place of an earlier one's output.
  for (const auto& file : files_) InputFiles::RefuseAsOutput(file->Path());
  for (const auto& file : files_) file->Commit();
}

}  // namespace senone
