#include "score/forward_utterances.h"

#include <deque>
#include <utility>

#include "base/log.h"
#include "io/features.h"
#include "io/input_pause.h"

namespace senone {
namespace {

class UtteranceLoop {
 public:
  UtteranceLoop(TableReader& reader, Forwarder& forwarder, const ForwardVisitor& visitor,
                const char* outputs_are)
      : reader_(reader), forwarder_(forwarder), visitor_(visitor), outputs_are_(outputs_are) {}

  ForwardCounts Run(int input_dim) {
    for (HostMatrix features; Read(features); features = {}) {
      waiting_.push_back(reader_.Utterance());
      WithContext(reader_.Where(waiting_.back().Name()), [&] { CheckFeatures(features, input_dim); });
      if (visitor_.prepare) visitor_.prepare(features);
      if (visitor_.for_long != nullptr && visitor_.for_long->IsTooLongForBatch(features.rows)) {
        forwarder_.Flush(receive_whole_);
        RunInPieces(*visitor_.for_long, features);
      } else {
        forwarder_.Add(std::move(features), receive_whole_);
      }
    }
    forwarder_.Flush(receive_whole_);
    return counts_;
  }

 private:
  bool Read(HostMatrix& features) {
    bool found = false;
    WatchForPauses([&] { found = reader_.NextMatrix(features); }, [&] { forwarder_.Flush(receive_whole_); });
    return found;
  }

  void RunInPieces(PieceForwarder& pieces, const HostMatrix& features) {
    const int total_rows = pieces.OutputRows(features.rows);
    const Forwarder::Receiver receive = [&](MatrixView<const float> piece) {
      Deliver(piece, pieces.FoundFinite(), [&] { visitor_.take_piece(waiting_.front(), piece, total_rows); });
    };
    PieceState state = pieces.Start();
    pieces.Push(state, ViewOf(features), receive);
    pieces.Finish(state, receive);
    EndUtterance(total_rows);
  }

  void Deliver(MatrixView<const float> outputs, bool found_finite, const std::function<void()>& take) const {
    WithContext(reader_.Where(waiting_.front().Name()), [&] {
      if (!found_finite && !AllFinite({outputs.data, static_cast<std::size_t>(outputs.rows) * outputs.cols}))
        Fail("the {} hold NaN or infinity", outputs_are_);
      take();
    });
  }

  void EndUtterance(int rows) {
    LogDetail("{}: {} frames", reader_.Where(waiting_.front().Name()), rows);
    waiting_.pop_front();
    ++counts_.utterances;
    counts_.frames += rows;
  }

  TableReader& reader_;
  Forwarder& forwarder_;
  const ForwardVisitor& visitor_;
  const char* outputs_are_;
  ForwardCounts counts_;
  std::deque<UtteranceId> waiting_;
  const Forwarder::Receiver receive_whole_ = [this](MatrixView<const float> outputs) {
    Deliver(outputs, forwarder_.FoundFinite(), [&] { visitor_.take_outputs(waiting_.front(), outputs); });
    EndUtterance(outputs.rows);
  };
};

}  // namespace

ForwardCounts ForwardUtterances(TableReader& reader, Forwarder& forwarder, int input_dim,
                                const ForwardVisitor& visitor, const char* outputs_are) {
  const ForwardCounts counts = UtteranceLoop(reader, forwarder, visitor, outputs_are).Run(input_dim);
  reader.Finish();
  if (counts.utterances == 0) Fail("{} holds no utterances", reader.Name());
  return counts;
}

}  // namespace senone
