#include "model/onnx/splice.h"

#include <algorithm>

namespace senone::onnx_export {
namespace {

// Frames, and scalars that index them.
struct Window {
  Value frames;
  Value first_centre, end_centre;  // Those that get an output.
  Value lowest, highest;           // Those that repeat at the edges. The first is where the utterance starts.
};

Window WholeUtterance(const Site& site) {
  const Value zero = site.graph.Index(0), count = site.NumFrames();
  return {site.x, zero, count, zero, site.graph.Op("Sub", {count, site.graph.Index(1)})};
}

// The state has the last `before + after` frames, and how many there have been: at first its rows are not all
// frames. The piece follows them. The last `after` frames wait for the next piece, if there is one.
Window AfterEarlierPieces(const Site& site, int dim, int before, int after) {
  Graph& graph = site.graph;
  const int kept = std::max(before + after, 1);  // A stride needs the count even if it needs no frames.
  before = kept - after;
  const Value earlier = site.State("frames", {{kept, kStreams, dim}}),
              count = site.State("count", {{}, Element::kInt64}), fresh = site.NumFrames();
  const Value frames = graph.Op("Concat", {earlier, site.x}, {{"axis", 0}});
  site.SetNext(earlier,
               graph.Op("Slice", {frames, graph.List({-kept}), graph.Op("Shape", {frames}, {{"end", 1}})}));
  site.SetNext(count, graph.Op("Add", {count, fresh}));

  const Value lowest = graph.Op("Sub", {graph.Index(kept), count});
  const Value end_less_fresh =
      after == 0 ? graph.Index(kept) : graph.Op("Where", {kIsLast, graph.Index(kept), graph.Index(before)});
  return {frames, graph.Op("Max", {lowest, graph.Index(before)}), graph.Op("Add", {fresh, end_less_fresh}),
          lowest, graph.Op("Add", {fresh, graph.Index(kept - 1)})};
}

Value Spliced(const Site& site, int dim, const Integers& offsets, int look_ahead, int stride) {
  Graph& graph = site.graph;
  const int before = -std::min<int>(std::ranges::min(offsets), 0), count = static_cast<int>(offsets.size());
  const Window window = site.in_pieces && (before + look_ahead > 0 || stride > 1)
                            ? AfterEarlierPieces(site, dim, before, look_ahead)
                            : WholeUtterance(site);
  Value first = window.first_centre;
  if (stride > 1) {  // Up to the next multiple of the stride. Mod has the divisor's sign.
    first = graph.Op(
        "Add", {first, graph.Op("Mod", {graph.Op("Sub", {window.lowest, first}), graph.Index(stride)})});
  }
  const Value centres = graph.Op("Range", {first, window.end_centre, graph.Index(stride)});
  const Value times =
      graph.Op("Add", {graph.Op("Unsqueeze", {centres, graph.List({1})}), graph.List(offsets)});
  // [frames, offsets, streams, dim]
  const Value gathered =
      graph.Op("Gather", {window.frames, graph.Op("Clip", {times, window.lowest, window.highest})});
  return graph.Op("Reshape", {graph.Op("Transpose", {gathered}, {{"perm", Integers{0, 2, 1, 3}}}),
                              graph.List({0, 0, std::int64_t{count} * dim})});
}

}  // namespace

Value ExportSplice(const Site& site) {
  const Layer& splice = site.layer;
  return Spliced(site, splice.input_dim, {splice.indices.begin(), splice.indices.end()},
                 static_cast<int>(OwnTiming(splice).right), OwnTiming(splice).stride);
}

Value Delay(const Site& site, int dim, int frames) {
  return site.in_pieces && frames > 0 ? Spliced(site, dim, {0}, frames, 1) : site.x;
}

}  // namespace senone::onnx_export
