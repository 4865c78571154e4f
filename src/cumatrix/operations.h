// The lists of everything that a Device runs. A back end visits each list with one generic launcher.
#pragma once

#include <variant>

#include "cumatrix/ops/block_ops.h"
#include "cumatrix/ops/cells.h"
#include "cumatrix/ops/column_ops.h"
#include "cumatrix/ops/element_ops.h"
#include "cumatrix/ops/frame_ops.h"
#include "cumatrix/ops/loss_ops.h"
#include "cumatrix/ops/online_ops.h"
#include "cumatrix/ops/optimizer_ops.h"
#include "cumatrix/ops/rbm_ops.h"
#include "cumatrix/ops/row_ops.h"
#include "cumatrix/ops/sequence_ops.h"
#include "cumatrix/ops/utterance_ops.h"

namespace senone {

// A variant of the `Others`, and of each of `Ops` for both storage types.
template <template <class> class... Ops>
struct AtEachPrecision {
  template <class... Others>
  using With = std::variant<Others..., Ops<float>..., Ops<Bf16>...>;
};

template <class T>
using MapToFloat = Map<T, Store<float>>;
template <class T>
using MapToBf16 = Map<T, Store<Bf16>>;
template <class T>
using MapThroughSlope = Map<T, StoreThroughSlope<T>>;
template <class T>
using LstmForward = CellForward<LstmCell<T>>;
template <class T>
using LstmBackward = CellBackward<LstmCell<T>>;
template <class T>
using SimpleForward = CellForward<SimpleCell<T>>;
template <class T>
using SimpleBackward = CellBackward<SimpleCell<T>>;

using ElementOp =
    AtEachPrecision<MapToFloat, MapToBf16, MapThroughSlope, Fill, ScaleBySign, Drop, GatherFrames,
                    GatherColumns, JoinParts, SumCopies, KeepWhereAbove, ScaleRows, Logarithm, SampleUnits,
                    SpliceFrames, KeepOneEnd, ResumeState, LstmForward, LstmBackward, SimpleForward,
                    SimpleBackward>::With<Map<float, StoreThroughSlope<Bf16>>, Map<float, SgdStep>, AddColumn,
                                          MaskWeights, JudgeReconstruction, RbmStep, GatherRows, AdvanceStep,
                                          ApplyGradient<SgdStep>, ApplyGradient<AdamStep>, CopyWeights,
                                          Remember, UnrollError, WeighProgress, FilterProgress, SetOffFrom>;

using RowOp =
    AtEachPrecision<SoftmaxRow, DiffSoftmaxRow, LayerNormRow, DiffLayerNormRow, ScoreRow, SumBlocks,
                    MaxOfBlocks, DiffMaxOfBlocks, UnspliceFrames, SumGroups, SpreadSums, RowDot,
                    LengthNormRow, AddEntropyRow, CompareReconstruction, BlockCrossEntropy,
                    SoftmaxCrossEntropy, SquaredError>::With<ReduceRow, LimitRowNorm, NormalizeWeights>;

template <class... Sources>
using ToEachEpilogue =
    std::variant<ReduceColumns<Sources, Store<float>>..., ReduceColumns<Sources, SgdStep>...>;
using ColumnOp = ToEachEpilogue<Terms<float>, Terms<Bf16>, Terms<Bf16, float>>;

using BiasUpdate = ReduceColumns<Terms<Bf16>, SgdStep>;

// A factor of a product.
template <class T>
struct Operand {
  MatrixView<const T> view;
  bool transposed = false;

  int Rows() const { return transposed ? view.cols : view.rows; }
  int Cols() const { return transposed ? view.rows : view.cols; }
};

template <class T>
Operand<std::remove_const_t<T>> AsIs(MatrixView<T> view) {
  return {view, false};
}

template <class T>
Operand<std::remove_const_t<T>> Transposed(MatrixView<T> view) {
  return {view, true};
}

// The sums of a * b go to the epilogue.
template <class T, class Epilogue>
struct Product {
  Operand<T> a, b;
  Epilogue epilogue;
};

template <class T>
using StoredProduct = Product<T, Store<T>>;
template <class T>
using SlopeProduct = Product<T, StoreThroughSlope<T>>;
template <class T>
using GradientProduct = Product<T, SgdStep>;

using StoredProductOp = AtEachPrecision<StoredProduct>::With<Product<Bf16, Store<float>>>;
using ProductOp =
    AtEachPrecision<StoredProduct, SlopeProduct, GradientProduct>::With<Product<Bf16, Store<float>>>;

}  // namespace senone
