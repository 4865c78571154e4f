# The GPU back end is a module that programs load only when they choose a GPU: cuBLAS alone would cost every
# process 200 ms and 200 MB, and would have to be installed on machines without CUDA.
find_path(CUTLASS_INCLUDE_DIR cute/tensor.hpp REQUIRED PATH_SUFFIXES include
          HINTS ENV CUTLASS_DIR ${PROJECT_SOURCE_DIR}/build/deps/cutlass/cutlass_library/source)

# Kernels see neither fmt nor spdlog, which nvcc does not compile. They take only the include paths of these two.
function(add_kernels target)
  add_library(${target} OBJECT ${ARGN})
  target_include_directories(${target} PRIVATE ${CMAKE_BINARY_DIR}/include/base ${CMAKE_BINARY_DIR}/include/cumatrix)
  target_include_directories(${target} SYSTEM PRIVATE ${CUTLASS_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED)  # For tiles of 136 columns.
  target_compile_options(${target} PRIVATE --expt-relaxed-constexpr)
endfunction()

file(GLOB portable CONFIGURE_DEPENDS *.cu)
add_kernels(senone_portable_kernels ${portable})
add_kernels(senone_hopper_kernels fused/product.cu resident/kernels.cu)
set_target_properties(senone_hopper_kernels PROPERTIES CUDA_ARCHITECTURES 90a-real)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(senone-cuda MODULE ${sources})
target_link_libraries(senone-cuda PRIVATE senone_portable_kernels senone_hopper_kernels senone::cumatrix
                                          CUDA::cudart_static CUDA::cublas)
target_link_options(senone-cuda PRIVATE LINKER:--as-needed LINKER:--no-undefined)
