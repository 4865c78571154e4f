#include "cumatrix/device.h"

#include <type_traits>

namespace senone {

void Device::Multiply(const ProductOp& op) {
  std::visit(
      [&]<class T, class Epilogue>(const Product<T, Epilogue>& product) {
        const int rows = product.a.Rows(), cols = product.b.Cols();
        if constexpr (requires { product.epilogue.IsLinear(); }) {
          if (product.epilogue.IsLinear()) return LibraryProduct(product);
        }
        const MatrixView<float> sums = Scratch(rows, cols);
        LibraryProduct(Product<T, Store<float>>{product.a, product.b, {sums}});
        Apply(rows, cols, Map<float, Epilogue>{sums, product.epilogue});
      },
      op);
}

}  // namespace senone
