// The lists of everything that a Device runs. A back end visits each list with one generic launcher.
#pragma once

#include <variant>

#include "cumatrix/ops/augment_ops.h"
#include "cumatrix/ops/block_ops.h"
#include "cumatrix/ops/cells.h"
#include "cumatrix/ops/column_ops.h"
#include "cumatrix/ops/element_ops.h"
#include "cumatrix/ops/frame_ops.h"
#include "cumatrix/ops/loss_ops.h"
#include "cumatrix/ops/norm_ops.h"
#include "cumatrix/ops/online_ops.h"
#include "cumatrix/ops/optimizer_ops.h"
#include "cumatrix/ops/rbm_ops.h"
#include "cumatrix/ops/row_ops.h"
#include "cumatrix/ops/sequence_ops.h"
#include "cumatrix/ops/utterance_ops.h"
#include "cumatrix/products.h"

namespace senone {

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

using ElementOp = AtEachPrecision<
    MapToFloat, MapToBf16, MapThroughSlope, Fill, ScaleBySign, Drop, GatherFrames, GatherColumns, JoinParts,
    SumCopies, KeepWhereAbove, ScaleRows, Logarithm, SampleUnits, SpliceFrames, Normalize, DiffNormalize,
    KeepOneEnd, ResumeState, LstmForward, LstmBackward, SimpleForward,
    SimpleBackward>::With<Map<float, StoreThroughSlope<Bf16>>, Map<float, SgdStep>, AddColumn, MaskWeights,
                          JudgeReconstruction, RbmStep, GatherRows, AdvanceStep, ApplyGradient<SgdStep>,
                          ApplyGradient<AdamStep>, CopyWeights, Remember, UnrollError, WeighProgress,
                          FilterProgress, SetOffFrom, KeepStridedRows, LayOutUtterances, UseStoredMoments>;

using RowOp = AtEachPrecision<
    SoftmaxRow, DiffSoftmaxRow, LayerNormRow, DiffLayerNormRow, ScoreRow, SumBlocks, MaxOfBlocks,
    DiffMaxOfBlocks, UnspliceFrames, SumGroups, SpreadSums, RowDot, LengthNormRow, AddEntropyRow,
    CompareReconstruction, BlockCrossEntropy, SoftmaxCrossEntropy, SquaredError,
    SettleMoments>::With<ReduceRow, LimitRowNorm, NormalizeWeights, SettleSlopes, DistortFrames>;

template <class T>
using SumMoments = ReduceColumns<MomentTerms<T>, Store<float>>;
template <class T>
using SumSlopes = ReduceColumns<SlopeTerms<T>, Store<float>>;

template <class... Sources>
using ToEachEpilogue = AtEachPrecision<SumMoments, SumSlopes>::With<ReduceColumns<Sources, Store<float>>...,
                                                                    ReduceColumns<Sources, SgdStep>...>;
using ColumnOp = ToEachEpilogue<Terms<float>, Terms<Bf16>, Terms<Bf16, float>>;

using BiasUpdate = ReduceColumns<Terms<Bf16>, SgdStep>;

}  // namespace senone
