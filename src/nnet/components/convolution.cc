// ConvolutionalComponent: one affine map on each patch of the input, with the results side by side.
// The input is spliced frames of PatchStride features. Patch p has the PatchDim features from p * PatchStep
// on, of every frame. The patches of a batch are the rows of one product.
#include <numeric>

#include "base/log.h"
#include "nnet/components/affine.h"
#include "nnet/components/column_gather.h"

namespace senone {
namespace {

struct Patches {
  explicit Patches(const Layer& layer)
      : dim(layer.Count("PatchDim")),
        step(layer.Count("PatchStep")),
        stride(layer.Count("PatchStride")),
        frames(layer.input_dim / stride),
        count(1 + (stride - dim) / step) {}

  std::vector<int> Columns() const {
    std::vector<int> columns;
    for (int p = 0; p < count; ++p) {
      for (int i = 0; i < frames * dim; ++i) columns.push_back(p * step + i / dim * stride + i % dim);
    }
    return columns;
  }

  int Run() const { return std::gcd(std::gcd(dim, step), stride); }  // See GatherColumns.

  int dim, step, stride, frames, count;
};

template <class T>
class Convolution final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit Convolution(const Blueprint<T>& plan)
      : device_(plan.device),
        count_(Patches(plan.layer).count),
        patches_(device_, plan.layer.input_dim, Patches(plan.layer).Columns(), count_,
                 Patches(plan.layer).Run()),
        filters_(MakeAffine(plan)) {}

  View Propagate(const Pass& pass, View x) override {
    tall_y_ = filters_->Propagate(pass, patches_.Gather(x));
    if (tall_y_.stride == tall_y_.cols) return Reshaped(tall_y_, x.rows, count_ * tall_y_.cols);
    device_.Apply(tall_y_.rows, tall_y_.cols,
                  JoinParts<T>{tall_y_, count_, y_.Resize(x.rows, count_ * tall_y_.cols)});
    return y_.View();
  }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& sink) override {
    const View d_patches =
        filters_->Backpropagate(pass, {patches_.Gathered(), tall_y_, Tall(b.dy), b.needs_dx}, sink);
    return b.needs_dx ? patches_.PassDown(d_patches) : View{};
  }

 private:
  // Where no gaps lie between rows, as with the usual numbers of filters, tall and wide are the same memory.
  static View Reshaped(View dense, int rows, int cols) { return {dense.data, rows, cols, cols}; }

  View Tall(View dy) {
    const int rows = tall_y_.rows, cols = tall_y_.cols;
    if (tall_y_.stride == cols && dy.stride == dy.cols) return Reshaped(dy, rows, cols);
    device_.Apply(rows, cols, GatherColumns<T>{dy, nullptr, count_, tall_dy_.Resize(rows, cols)});
    return tall_dy_.View();
  }

  Device& device_;
  int count_;
  ColumnGather<T> patches_;
  std::unique_ptr<Component<T>> filters_;
  View tall_y_;
  CuMatrix<T> y_{device_}, tall_dy_{device_};
};

std::vector<TensorSpec> FiltersAndBias(const Layer& layer) {
  const Patches patches(layer);
  if (layer.input_dim % patches.stride != 0)
    Fail("{} inputs are not whole frames of <PatchStride> {}", layer.input_dim, patches.stride);
  if (patches.dim > patches.stride || (patches.stride - patches.dim) % patches.step != 0) {
    Fail("patches of <PatchDim> {}, <PatchStep> {} apart, do not cover <PatchStride> {} exactly", patches.dim,
         patches.step, patches.stride);
  }
  if (layer.output_dim % patches.count != 0)
    Fail("its {} patches cannot share {} outputs", patches.count, layer.output_dim);
  const int width = patches.frames * patches.dim;
  if (std::int64_t{patches.count} * width > kLargestDim)
    Fail("its patches have more than {} values in all", kLargestDim);
  return AffineTensors(layer, layer.output_dim / patches.count, width);
}

}  // namespace

std::vector<ComponentType> ConvolutionTypes() {
  std::vector<SettingSpec> settings = AffineSettings();
  settings.insert(settings.begin(),
                  {RequiredCount("PatchDim"), RequiredCount("PatchStep"), RequiredCount("PatchStride")});
  return {{{.name = "ConvolutionalComponent", .settings = settings, .tensors = FiltersAndBias},
           FactoriesOf<Convolution>(),
           {.activations = true}}};
}

}  // namespace senone
