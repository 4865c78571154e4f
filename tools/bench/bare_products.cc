// bare-products PRECISION SECONDS ROWSxINNERxCOLS...
//
// Prints the seconds that oneDNN takes for that list of products on one thread, with nothing around them:
// each has second factors of its own, already in the layout that the library likes best. It uses none of
// Senone's code.
#include <omp.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

using Type = dnnl::memory::data_type;
using Tag = dnnl::memory::format_tag;

struct Types {
  Type a, b, c;
};

struct Product {
  dnnl::matmul primitive;
  std::unordered_map<int, dnnl::memory> arguments;
};

// In huge pages, which last until the program ends. The bytes make a modest number of every type.
dnnl::memory Filled(const dnnl::memory::desc& layout, const dnnl::engine& engine) {
  constexpr std::size_t kHugePage = 1 << 21;
  const std::size_t bytes = (layout.get_size() / kHugePage + 1) * kHugePage;
  void* memory = std::aligned_alloc(kHugePage, bytes);
  if (memory == nullptr) throw std::bad_alloc();
  madvise(memory, bytes, MADV_HUGEPAGE);
  return {layout, engine, std::memset(memory, 0x3c, bytes)};
}

Product ProductOf(const std::string& shape, Types types, const dnnl::engine& engine) {
  dnnl::memory::dim rows = 0, inner = 0, cols = 0;
  char times = 0;
  if (!(std::istringstream(shape) >> rows >> times >> inner >> times >> cols))
    throw std::invalid_argument("expected ROWSxINNERxCOLS, found " + shape);
  const dnnl::memory::desc a({rows, inner}, types.a, Tag::ab), b({inner, cols}, types.b, Tag::any),
      c({rows, cols}, types.c, Tag::ab);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc product(engine, a, b, c);
#else
  const dnnl::matmul::primitive_desc product(dnnl::matmul::desc(a, b, c), engine);
#endif
  return {dnnl::matmul(product),
          {{DNNL_ARG_SRC, Filled(a, engine)},
           {DNNL_ARG_WEIGHTS, Filled(product.weights_desc(), engine)},
           {DNNL_ARG_DST, Filled(c, engine)}}};
}

double SecondsForList(const std::vector<std::string>& words) {
  const std::map<std::string, Types> precisions{{"fp32", {Type::f32, Type::f32, Type::f32}},
                                                {"bf16", {Type::bf16, Type::bf16, Type::f32}},
                                                {"int8", {Type::u8, Type::s8, Type::s32}}};
  if (words.size() < 3 || !precisions.contains(words[0]))
    throw std::invalid_argument("usage: bare-products fp32|bf16|int8 SECONDS ROWSxINNERxCOLS...");
  omp_set_num_threads(1);
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  std::vector<Product> products;
  for (std::size_t i = 2; i < words.size(); ++i)
    products.push_back(ProductOf(words[i], precisions.at(words[0]), engine));

  const auto start = std::chrono::steady_clock::now();
  for (int repeats = 1;; ++repeats) {
    for (const Product& product : products) product.primitive.execute(stream, product.arguments);
    stream.wait();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (seconds >= std::stod(words[1])) return seconds / repeats;
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::cout << SecondsForList({argv + 1, argv + argc}) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "bare-products: " << error.what() << '\n';
    return 1;
  }
}
