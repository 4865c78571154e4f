#include "cli/forward_utterances.h"

#include <deque>
#include <utility>

#include "base/log.h"
#include "io/features.h"

namespace senone {

ForwardCounts ForwardUtterances(TableReader& reader, Forwarder& forwarder, int input_dim,
                                const ForwardVisitor& visitor, const char* outputs_are) {
  ForwardCounts counts;
  std::deque<UtteranceId> waiting;
  const Forwarder::Receiver receive = [&](MatrixView<const float> outputs) {
    const std::string where = reader.Where(waiting.front().Name());
    WithContext(where, [&] {
      if (!AllFinite({outputs.data, static_cast<std::size_t>(outputs.rows) * outputs.cols}))
        Fail("the {} hold NaN or infinity", outputs_are);
      visitor.take_outputs(waiting.front(), outputs);
    });
    LogDetail("{}: {} frames", where, outputs.rows);
    waiting.pop_front();
    ++counts.utterances;
    counts.frames += outputs.rows;
  };
  for (HostMatrix features; reader.NextMatrix(features); features = {}) {
    waiting.push_back(reader.Utterance());
    WithContext(reader.Where(waiting.back().Name()), [&] { CheckFeatures(features, input_dim); });
    if (visitor.see_features) visitor.see_features(features);
    forwarder.Add(std::move(features), receive);
  }
  forwarder.Flush(receive);
  reader.Finish();
  if (counts.utterances == 0) Fail("{} holds no utterances", reader.Name());
  return counts;
}

}  // namespace senone
