#include "cumatrix/cpu/tiled_product.h"

#include <algorithm>
#include <type_traits>

#include "cumatrix/cpu/panels.h"

namespace senone {
namespace {

constexpr int kRowStep = 48, kMostTileRows = 4 * kRowStep;  // Kernels take 6 rows at a time.
constexpr int kRowMultiple = 16, kColMultiple = 16;
// These keep a tile's sums, and the panels that its rows go through, in a core's own cache.
constexpr int kTileSums = 96 << 10, kTilePanelBytes = 512 << 10;

int RoundDown(int value, int multiple) { return value / multiple * multiple; }

// oneDNN compiles a kernel for each shape, so beyond the rows of a recurrent step it is shown only a few.
int RowsForKernel(int left) { return left <= 2 * kRowMultiple ? left : RoundDown(left, kRowMultiple); }

// The size of the strips that `total` is cut into: at most `most`, and such that the threads get equal
// shares.
int StripSize(int total, int most, int multiple, int threads) {
  if (threads == 1) return most;
  return std::min(most, RoundUp(CeilDiv(total, RoundUp(CeilDiv(total, most), threads)), multiple));
}

}  // namespace

// One product, whose factors are stored as T and multiplied as In. One of them is packed whole. A task packs
// a strip of the other, and forms all the tiles that need it.
template <class T, class In>
class TiledMultiplier::Job {
 public:
  using Weight = WeightFor<In>;
  using Sum = SumFor<In>;
  static constexpr bool kInt8 = std::is_integral_v<In>;

  Job(TiledMultiplier& owner, Operand<T> a, Operand<T> b, const PackedFactor* packed,
      MatrixView<Sum> as_they_are, RowScale* row_scales, const TileSink<Sum>& sink)
      : owner_(owner),
        threads_(owner.threads_),
        a_(a),
        b_(b),
        packed_(packed),
        as_they_are_(as_they_are),
        row_scales_(row_scales),
        sink_(sink) {
    ChooseTiles();
  }

  void Run() {
    // Only the device's own thread may allocate.
    for (Workbench& bench : owner_.benches_) RoomOf(bench);
    by_rows_ ? RunByRows() : RunByColumns();
  }

 private:
  struct Room {
    Matmul& matmul;
    In* rows;
    Weight* panels;
    Sum* sums;
  };

  void ChooseTiles() {
    by_rows_ = a_.transposed || rows_ > cols_;
    const int all_cols = RoundUp(cols_, kPanelCols);
    // An update is bound by memory, and so goes along whole rows of its weights if it can.
    const int panel_bytes = a_.transposed ? 4 * kTilePanelBytes : kTilePanelBytes;
    const bool reads_panels_once = packed_ != nullptr ? rows_ <= 2 * kRowMultiple : !PaysToPack();
    const int fitting =
        std::min(reads_panels_once ? all_cols : panel_bytes / static_cast<int>(sizeof(In)) / inner_,
                 kTileSums / std::min(rows_, kRowStep));
    tile_cols_ = std::clamp(RoundDown(fitting, kPanelCols), kPanelCols, all_cols);
    tile_rows_ =
        std::min(rows_, std::clamp(RoundDown(kTileSums / tile_cols_, kRowStep), kRowStep, kMostTileRows));
    // Kernels can write only whole rows in place, but then their stores overlap their arithmetic.
    if (WritesInPlace() && (by_rows_ || (packed_ != nullptr && rows_ <= kMostTileRows)))
      tile_cols_ = all_cols;
    if (by_rows_) {
      tile_rows_ = StripSize(rows_, tile_rows_, kRowMultiple, threads_.Count());
    } else {
      tile_cols_ = StripSize(cols_, tile_cols_, kPanelCols, threads_.Count());
    }
  }

  bool PaysToPack() const { return !std::is_same_v<T, float> || rows_ >= 4; }

  bool WritesInPlace() const {
    return as_they_are_ && as_they_are_.stride == cols_ && cols_ % kColMultiple == 0;
  }

  Room RoomOf(Workbench& bench) const {
    return {bench.matmul, bench.rows.Array<In>(std::size_t{1} * tile_rows_ * inner_),
            bench.panels.Array<Weight>(PanelElements<Weight>(inner_, tile_cols_)),
            bench.sums.Array<Sum>(std::size_t{1} * tile_rows_ * tile_cols_)};
  }

  // Calls body(room, first, count) for each strip between the edges.
  template <class Edge, class Body>
  void ShareStrips(int strips, Edge edge, Body body) const {
    const auto task = [&](int strip, int thread) {
      body(RoomOf(owner_.benches_[thread]), edge(strip), edge(strip + 1) - edge(strip));
    };
    threads_.Share(strips, std::cref(task));
  }

  template <class Body>
  void ShareRows(Body body) const {
    ShareStrips(
        CeilDiv(rows_, tile_rows_), [&](int strip) { return std::min(rows_, strip * tile_rows_); }, body);
  }

  // Panels are dealt evenly, and the last strip, whose last panel may be narrow, is among the wider ones.
  template <class Body>
  void ShareColumns(Body body) const {
    const std::int64_t strips = CeilDiv(cols_, tile_cols_), panels = CeilDiv(cols_, kPanelCols);
    const auto edge = [&](int strip) {
      return std::min<int>(cols_, static_cast<int>(strip * panels / strips) * kPanelCols);
    };
    ShareStrips(static_cast<int>(strips), edge, body);
  }

  void RunByRows() {
    const Weight* panels = packed_ != nullptr ? static_cast<const Weight*>(packed_->panels.get()) : nullptr;
    if constexpr (!kInt8) {
      if (packed_ == nullptr) {
        T* const whole = owner_.whole_factor_.Array<T>(PanelElements<T>(inner_, cols_));
        PackAllPanels(threads_, b_, whole);
        panels = whole;
      }
    }
    ShareRows([&](const Room& room, int first_row, int count) {
      const MatrixView<const In> rows = PreparedRows(first_row, count, room.rows, room);
      for (int first_col = 0; first_col < cols_; first_col += tile_cols_)
        FormTile(room, rows, panels + PanelElements<Weight>(inner_, first_col), first_row, first_col,
                 std::min(tile_cols_, cols_ - first_col));
    });
  }

  void RunByColumns() {
    MatrixView<const In> rows = RowsInPlace();
    if (!rows) {
      const MatrixView<In> whole =
          Gapless(owner_.whole_factor_.Array<In>(std::size_t{1} * rows_ * inner_), rows_, inner_);
      ShareRows([&](const Room& room, int first, int count) {
        PreparedRows(first, count, whole.Row(first).data, room);
      });
      rows = whole;
    }
    ShareColumns([&](const Room& room, int first_col, int count) {
      const Weight* const panels = PreparedPanels(first_col, count, room);
      for (int first_row = 0; first_row < rows_; first_row += tile_rows_)
        FormTile(room, rows.Rows(first_row, std::min(tile_rows_, rows_ - first_row)), panels, first_row,
                 first_col, count);
    });
  }

  template <class U>
  static MatrixView<U> Gapless(U* data, int rows, int cols) {
    return {data, rows, cols, cols};
  }

  // The first factor, if kernels can read it as it is.
  MatrixView<const In> RowsInPlace() const {
    if constexpr (!kInt8) {
      if (!a_.transposed && a_.view.cols == inner_ && a_.view.stride == inner_) return a_.view;
    }
    return {};
  }

  MatrixView<const In> PreparedRows(int first, int count, In* to, const Room& room) const {
    if (const MatrixView<const In> in_place = RowsInPlace()) return in_place.Rows(first, count);
    const MatrixView<In> rows = Gapless(to, count, inner_);
    if constexpr (kInt8) {
      QuantizeRows(threads_.Instructions(), a_.view.Rows(first, count), rows, row_scales_ + first);
    } else {
      PackRows(threads_.Instructions(), RowsOf(a_, first, count), rows, room.panels);
    }
    return rows;
  }

  // Null if b is to be read as it is.
  const Weight* PreparedPanels(int first, int count, const Room& room) const {
    if (packed_ != nullptr)
      return static_cast<const Weight*>(packed_->panels.get()) + PanelElements<Weight>(inner_, first);
    if (!PaysToPack()) return nullptr;
    if constexpr (!kInt8) PackPanels(threads_.Instructions(), ColsOf(b_, first, count), room.panels);
    return room.panels;
  }

  void FormTile(const Room& room, MatrixView<const In> rows, const Weight* panels, int first_row,
                int first_col, int cols) const {
    const int width = RoundUp(cols, kColMultiple);
    const bool direct = cols == cols_ && WritesInPlace();
    const MatrixView<Sum> sums =
        direct ? as_they_are_.Rows(first_row, rows.rows) : Gapless(room.sums, rows.rows, width);
    if (panels == nullptr) {
      if constexpr (std::is_same_v<In, float>)
        Sgemm(AsIs(rows), ColsOf(b_, first_col, cols), sums.Cols(0, cols));
    } else {
      for (int done = 0, count = 0; done < rows.rows; done += count) {
        count = RowsForKernel(rows.rows - done);
        room.matmul.Multiply(rows.Rows(done, count), panels, sums.Rows(done, count));
      }
    }
    if (!direct) sink_(first_row, first_col, sums.Cols(0, cols));
  }

  TiledMultiplier& owner_;
  const CpuThreads& threads_;
  Operand<T> a_, b_;
  const PackedFactor* packed_;
  MatrixView<Sum> as_they_are_;
  RowScale* row_scales_;
  const TileSink<Sum>& sink_;
  int rows_ = a_.Rows(), inner_ = RoundUp(a_.Cols(), kTermsInWord<In>), cols_ = b_.Cols();
  int tile_rows_ = 0, tile_cols_ = 0;
  bool by_rows_ = false;
};

TiledMultiplier::TiledMultiplier(Device& device, const CpuThreads& threads)
    : threads_(threads), whole_factor_(device) {
  for (int i = 0; i < threads.Count(); ++i) benches_.emplace_back(device, threads.Instructions());
}

template <class T>
void TiledMultiplier::Multiply(Operand<T> a, Operand<T> b, const PackedFactor* packed,
                               MatrixView<float> as_they_are, const TileSink<float>& sink) {
  Job<T, T>(*this, a, b, packed, as_they_are, nullptr, sink).Run();
}

void TiledMultiplier::MultiplyInInt8(MatrixView<const float> a, Operand<float> b, const PackedFactor& packed,
                                     RowScale* scales, const TileSink<std::int32_t>& sink) {
  Job<float, std::uint8_t>(*this, AsIs(a), b, &packed, {}, scales, sink).Run();
}

template void TiledMultiplier::Multiply(Operand<float>, Operand<float>, const PackedFactor*,
                                        MatrixView<float>, const TileSink<float>&);
template void TiledMultiplier::Multiply(Operand<Bf16>, Operand<Bf16>, const PackedFactor*, MatrixView<float>,
                                        const TileSink<float>&);

}  // namespace senone
