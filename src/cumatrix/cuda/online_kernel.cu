// An update after every frame is a chain of small products, each waiting for the last. As kernels of their
// own they would take a launch each; here they take an exchange between the blocks of one kernel.
//
// A block owns some rows of each layer, as [Wx, Wr, b], and has a ring of every layer's whole [x; y(t - 1);
// 1]. Forward, it posts its outputs and reads everyone's. Backward, it posts its rows' share of W' d for
// every column, and adds up all the shares of its own units. Every block does the softmax.
#include <algorithm>

#include "cumatrix/cu_matrix.h"
#include "cumatrix/cuda/block_team.cuh"
#include "cumatrix/cuda/online_kernel.h"
#include "cumatrix/ops/online_ops.h"

namespace senone {
namespace {

constexpr int kOnlineThreads = 512, kFour = 4;
constexpr int kParts = OnlineLayer::kParts;

// A value with the number of its frame, so that a reader knows a new one without a flag or a fence.
using Letter = unsigned long long;

// Where a layer lies. Offsets are in floats of shared memory, but those of letters.
struct Placement {
  int inputs, outputs;
  int own_rows;                        // A multiple of 4.
  int terms;                           // The rows of its rings.
  std::array<int, kParts + 1> starts;  // The first column of each part, a multiple of 4, and the width.
  int weights, velocity;               // own_rows x width; the second is 0 without momentum.
  int ring;                            // terms x width.
  int errors;                          // terms x own_rows.
  int output;
  int output_letters, share_letters;  // The shares go to the layer below, then back through each step.

  NNET_INLINE int Width() const { return starts[kParts]; }
  NNET_INLINE int Owners() const { return CeilDiv(outputs, own_rows); }
  NNET_INLINE int ShareLetters(int lag) const {
    return share_letters + Owners() * (lag == 0 ? 0 : inputs + (lag - 1) * outputs);
  }
};

struct OnlinePlan {
  std::array<Placement, OnlineStack::kMostLayers> layers;
  int blocks;
  int shares, loss_error;  // Room to add up the ones, and for the other.
  int floats, letters;     // In all. Even and odd frames have letters of their own.
  Letter* mailbox;
};

// No block can be two frames ahead of another, as it needs that one's outputs. So a letter has been read
// before it is written again.
struct Mailbox {
  Letter* letters;
  unsigned tag;

  __device__ void Post(int place, float value) const {
    asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" ::"l"(letters + place),
                 "l"(Letter{tag} << 32 | __float_as_uint(value)));
  }

  __device__ float Receive(int place) const {
    Letter letter = 0;
    while (letter >> 32 != tag)
      asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(letter) : "l"(letters + place));
    return __uint_as_float(static_cast<unsigned>(letter));
  }
};

// A block's part of one layer. Its steps end with a barrier.
class OwnRows {
 public:
  __device__ OwnRows(const OnlineLayer& layer, const Placement& place, float* shared, int frame)
      : layer_(layer),
        at_(place),
        shared_(shared),
        frame_(frame),
        now_(RingRow(frame, 0, place.terms)),
        first_(blockIdx.x * place.own_rows),
        rows_(Clamp(place.outputs - first_, 0, place.own_rows)) {}

  __device__ MatrixView<float> Output() const { return Matrix(at_.output, 1, at_.outputs); }

  // Calls move(in global memory, in shared memory) for every value that outlasts the kernel.
  template <class Move>
  __device__ void ForEachKept(bool with_whole_vectors, Move move) const {
    const auto each = [&](MatrixView<float> global, int first, int rows, MatrixView<float> local, int col) {
      for (int i = threadIdx.x; global && i < rows * global.cols; i += kOnlineThreads)
        move(global(first + i / global.cols, i % global.cols), local(i / global.cols, col + i % global.cols));
    };
    for (int p = 0; p < kParts; ++p) {
      each(layer_.parts[p].weights.whole, first_, rows_, Weights(), at_.starts[p]);
      each(layer_.parts[p].velocity, first_, rows_, Velocity(), at_.starts[p]);
      if (p < 2 && with_whole_vectors) each(layer_.rings[p], 0, at_.terms, Ring(), at_.starts[p]);
    }
    if (with_whole_vectors) each(layer_.last_output, 0, 1, Output(), 0);
  }

  // An update of a part, on the weights in shared memory.
  __device__ SgdStep StepOf(int part, const StepValues* values) const {
    SgdStep step = layer_.parts[part];
    step.weights = {Weights()};
    if (step.velocity) step.velocity = Velocity();
    step.step = values;
    step.Prepare();
    return step;
  }

  __device__ void Forward(const Mailbox& mail, const float* x) const {
    float* const h = &Ring()(now_, 0);
    const BlockTeam team;
    team.ForEach(at_.inputs, [&](int c) { h[c] = x[c]; });
    if (IsRecurrent())
      team.ForEach(at_.outputs, [&](int c) { h[at_.starts[1] + c] = frame_ > 0 ? Output()(0, c) : 0.0F; });
    team.ForEach(at_.terms, [&](int term) { Ring()(term, at_.starts[2]) = 1; });
    team.Sync();
    const int lane = threadIdx.x % kWarp;
    for (int r = threadIdx.x / kWarp; r < rows_; r += kOnlineThreads / kWarp) {
      Pack<float, kFour> sums{};
#pragma unroll 4
      for (int c = lane * kFour; c < at_.Width(); c += kWarp * kFour) {
        const Pack<float, kFour> w = LoadPack<kFour>(&Weights()(r, c)), values = LoadPack<kFour>(h + c);
        for (int i = 0; i < kFour; ++i) sums[i] += w[i] * values[i];
      }
      const float sum = AcrossWarp(Reducer::kSum, sums[0] + sums[1] + (sums[2] + sums[3]));
      if (lane == 0) mail.Post(at_.output_letters + first_ + r, Activate(layer_.activation, sum));
    }
    team.ForEach(at_.outputs, [&](int c) { Output()(0, c) = mail.Receive(at_.output_letters + c); });
    team.Sync();
  }

  // The top layer's error, from the loss's derivative.
  __device__ void TakeError(const float* dy) const {
    BlockTeam().ForEach(rows_, [&](int r) { SetError(0, r, dy[first_ + r]); });
    __syncthreads();
  }

  // Gives every d(i). The top layer has none above it, and has taken its d(0).
  __device__ void Backward(const Mailbox& mail, const Placement* above, bool passes_down,
                           float* shares) const {
    if (above != nullptr) ReceiveError(mail, *above, 0, shares);
    if (passes_down) PostShares(mail, 0);
    for (int lag = 1; lag < at_.terms; ++lag) {
      PostShares(mail, lag);
      ReceiveError(mail, at_, lag, shares);
    }
    __syncthreads();
  }

  // Posts the share of Wx' d(0) for lag 0, and of Wr' d(lag - 1) for the others.
  __device__ void PostShares(const Mailbox& mail, int lag) const {
    const float* const d = &Errors()(Back(max(lag - 1, 0)), 0);
    const int count = lag == 0 ? at_.inputs : at_.outputs, start = at_.starts[lag == 0 ? 0 : 1];
    for (int c = threadIdx.x; rows_ > 0 && c < count; c += kOnlineThreads) {
      float sum = 0;
#pragma unroll 4
      for (int r = 0; r < at_.own_rows; ++r) sum += d[r] * Weights()(r, start + c);
      mail.Post(at_.ShareLetters(lag) + blockIdx.x * count + c, sum);
    }
  }

  // Adds up the shares that the owners of `from` posted, in a fixed order, into d(lag).
  __device__ void ReceiveError(const Mailbox& mail, const Placement& from, int lag, float* shares) const {
    const int senders = from.Owners(), first = from.ShareLetters(lag) + first_, lane = threadIdx.x % kWarp;
    BlockTeam().ForEach(senders * rows_, [&](int i) {
      shares[i % rows_ * (senders | 1) + i / rows_] =
          mail.Receive(first + i / rows_ * at_.outputs + i % rows_);
    });
    __syncthreads();
    for (int r = threadIdx.x / kWarp; r < rows_; r += kOnlineThreads / kWarp) {
      float sum = 0;
      for (int sender = lane; sender < senders; sender += kWarp) sum += shares[r * (senders | 1) + sender];
      sum = AcrossWarp(Reducer::kSum, sum);
      if (lane == 0) SetError(lag, r, sum);
    }
    __syncthreads();
  }

  // A thread takes four rows by four columns. There is no barrier.
  __device__ void Update(const SgdStep* steps) const {
    const int packs = at_.Width() / kFour;
    for (int i = threadIdx.x; i < CeilDiv(rows_, kFour) * packs; i += kOnlineThreads) {
      const int r = i / packs * kFour, c = i % packs * kFour;
      Pack<float, kFour> gradients[kFour] = {};
      for (int term = 0; term < at_.terms; ++term) {
        const auto d = LoadPack<kFour>(&Errors()(term, r)), h = LoadPack<kFour>(&Ring()(term, c));
        for (int j = 0; j < kFour * kFour; ++j)
          gradients[j / kFour][j % kFour] += d[j / kFour] * h[j % kFour];
      }
      const SgdStep step = steps[(c >= at_.starts[1]) + (c >= at_.starts[2])];
      for (int j = 0; j < kFour; ++j) step.Finish(r + j, c, gradients[j], step.Fetch<kFour>(r + j, c));
    }
  }

 private:
  __device__ int Back(int lag) const { return lag > now_ ? now_ - lag + at_.terms : now_ - lag; }
  __device__ bool IsRecurrent() const { return static_cast<bool>(layer_.last_output); }
  __device__ MatrixView<float> Matrix(int offset, int rows, int cols) const {
    return {shared_ + offset, rows, cols, cols};
  }
  __device__ MatrixView<float> Weights() const { return Matrix(at_.weights, at_.own_rows, at_.Width()); }
  __device__ MatrixView<float> Velocity() const { return Matrix(at_.velocity, at_.own_rows, at_.Width()); }
  __device__ MatrixView<float> Ring() const { return Matrix(at_.ring, at_.terms, at_.Width()); }
  __device__ MatrixView<float> Errors() const { return Matrix(at_.errors, at_.terms, at_.own_rows); }

  __device__ void SetError(int lag, int r, float dy) const {
    const float y = lag == 0 ? Output()(0, first_ + r) : Ring()(Back(lag - 1), at_.starts[1] + first_ + r);
    Errors()(Back(lag), r) =
        UnrolledError(frame_, lag, layer_.activation, lag == 0 ? 0 : layer_.diff_clip, dy, y);
  }

  const OnlineLayer& layer_;
  const Placement& at_;
  float* shared_;
  int frame_, now_;  // In its utterance, and in the rings.
  int first_, rows_;
};

__global__ void __launch_bounds__(kOnlineThreads, 1)
    OnlineKernel(const __grid_constant__ OnlineStack stack, const __grid_constant__ OnlinePlan plan) {
  extern __shared__ __align__(16) float memory[];
  __shared__ std::byte step_memory[OnlineStack::kMostLayers * kParts * sizeof(SgdStep)] __align__(8);
  __shared__ double total_memory[sizeof(LossTotals) / sizeof(double)];
  auto* const steps = reinterpret_cast<SgdStep*>(step_memory);
  auto* const totals = reinterpret_cast<LossTotals*>(total_memory);
  const FrameRef* const rows = stack.steps[0].rows;
  int frame = rows[0].position.before;
  const auto layer = [&](int l) { return OwnRows(stack.layers[l], plan.layers[l], memory, frame); };
  const int top = stack.num_layers - 1;
  const BlockTeam team;

  team.ForEach(plan.floats, [&](int i) { memory[i] = 0; });
  if (team.Leads()) *totals = {};
  team.Sync();
  for (int l = 0; l <= top; ++l) layer(l).ForEachKept(true, [](float global, float& own) { own = global; });
  team.Sync();

  for (int t = 0; t < stack.inputs.rows; ++t) {
    const Mailbox mail{plan.mailbox + t % 2 * plan.letters, t + 1U};
    const int next_frame = rows[min(t + 1, stack.inputs.rows - 1)].position.before;
    if (t + 1 < stack.inputs.rows)
      team.ForEach(CeilDiv(stack.inputs.cols, 8), [&](int i) { PrefetchToL2(&stack.inputs(t + 1, 8 * i)); });
    if (const int i = kOnlineThreads - 1 - threadIdx.x; i < stack.num_layers * kParts)
      steps[i] = layer(i / kParts).StepOf(i % kParts, stack.steps + t);

    for (int l = 0; l <= top; ++l)
      layer(l).Forward(mail, l == 0 ? &stack.inputs(t, 0) : layer(l - 1).Output().data);
    const MatrixView<float> y = layer(top).Output(), dy{memory + plan.loss_error, 1, y.cols, y.cols};
    SoftmaxCrossEntropy<float>{{stack.steps + t, y, dy, totals}}(team, 0);
    team.Sync();
    layer(top).TakeError(dy.data);
    for (int l = top; l >= 0; --l) {
      layer(l).Backward(mail, l < top ? &plan.layers[l + 1] : nullptr, /*passes_down=*/l > 0,
                        memory + plan.shares);
      layer(l).Update(steps + l * kParts);  // While the shares for the layer below are on their way.
    }
    team.Sync();
    frame = next_frame;
  }

  for (int l = 0; l <= top; ++l)
    layer(l).ForEachKept(blockIdx.x == 0, [](float& global, float own) { global = own; });
  if (blockIdx.x == 0 && team.Leads()) *stack.totals += *totals;
}

OnlinePlan PlanOnline(const OnlineStack& stack, int most_blocks) {
  OnlinePlan plan{};
  // Sizes past any shared memory are cut short, so that their sum cannot overflow.
  const auto take = [&](int rows, int cols) {
    const std::int64_t floats = std::min<std::int64_t>(std::int64_t{rows} * cols, 1 << 20);
    return std::exchange(plan.floats, plan.floats + RoundUp(static_cast<int>(floats), kFour));
  };
  int most_rows = 0;
  for (int l = 0; l < stack.num_layers; ++l) {
    const OnlineLayer& layer = stack.layers[l];
    Placement& at = plan.layers[l];
    at.outputs = layer.parts[0].weights.whole.rows;
    at.inputs = layer.parts[0].weights.whole.cols;
    at.own_rows = RoundUp(CeilDiv(at.outputs, most_blocks), kFour);
    at.terms = std::max(layer.rings[0].rows, 1);
    for (int p = 0; p < kParts; ++p)
      at.starts[p + 1] = at.starts[p] + RoundUp(layer.parts[p].weights.whole.cols, kFour);
    const bool momentum = std::ranges::any_of(layer.parts, [](const SgdStep& s) { return s.velocity.data; });
    at.weights = take(at.own_rows, at.Width());
    at.velocity = momentum ? take(at.own_rows, at.Width()) : 0;
    at.ring = take(at.terms, at.Width());
    at.errors = take(at.terms, at.own_rows);
    at.output = take(1, at.outputs);
    plan.blocks = std::max(plan.blocks, at.Owners());
    most_rows = std::max(most_rows, at.own_rows);
  }
  plan.shares = take(most_rows, plan.blocks | 1);
  plan.loss_error = take(1, plan.layers[stack.num_layers - 1].outputs);
  return plan;
}

}  // namespace

bool LaunchOnlineStack(const Queue& queue, const OnlineStack& stack) {
  constexpr int kFixedSharedBytes = 4096;
  OnlinePlan plan = PlanOnline(stack, queue.gpu.multiprocessors);
  if (plan.floats * sizeof(float) + kFixedSharedBytes > static_cast<std::size_t>(queue.gpu.shared_bytes))
    return false;
  for (int l = 0; l < stack.num_layers; ++l) {
    Placement& at = plan.layers[l];
    at.output_letters = plan.letters;
    at.share_letters = plan.letters + RoundUp(at.outputs, 16);
    plan.letters = RoundUp(at.ShareLetters(at.terms), 16);
  }
  const std::size_t letters = std::size_t{2} * plan.letters;
  plan.mailbox = stack.workspace->Array<Letter>(letters);
  Check(cudaMemsetAsync(plan.mailbox, 0, letters * sizeof(Letter), queue.stream), "clearing memory");
  Launch(queue,
         {.grid = dim3(plan.blocks),
          .block = kOnlineThreads,
          .shared_bytes = plan.floats * sizeof(float),
          .starts_early = false,
          .cooperative = true},
         OnlineKernel, stack, plan);
  return true;
}

}  // namespace senone
