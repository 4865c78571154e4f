#include "train/run/history.h"

#include <array>
#include <nlohmann/json.hpp>

namespace senone {

const char* NameOf(Verdict verdict) {
  return std::array{"accepted", "kept", "rejected", "diverged"}.at(static_cast<int>(verdict));
}

std::string MetricsLines(const std::vector<EpochRecord>& history, Objective objective) {
  std::string lines;
  for (const EpochRecord& record : history) {
    nlohmann::ordered_json json{{"epoch", record.epoch}};
    const auto add = [&](const std::string& set, const EpochResult& result) {
      json[set + "_loss"] = result.Loss();
      if (objective == Objective::kXent) json[set + "_accuracy"] = result.Accuracy();
      if (result.totals.phones > 0) json[set + "_error_rate"] = result.PhoneErrorRate();
    };
    if (record.epoch > 0) {
      json.update({{"verdict", NameOf(record.verdict)},
                   {"learn_rate", record.learn_rate},
                   {"frames", record.train.frames},
                   {"seconds", record.train.seconds},
                   {"waiting_seconds", record.train.waiting_seconds},
                   {"frames_per_second", record.train.FramesPerSecond()}});
      add("train", record.train);
    }
    add("cv", record.cv);
    lines += json.dump() + "\n";
  }
  return lines;
}

}  // namespace senone
