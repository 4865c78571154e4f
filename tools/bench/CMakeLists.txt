find_package(OpenMP REQUIRED COMPONENTS CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)

add_executable(bare-products bare_products.cc)
target_link_libraries(bare-products PRIVATE OpenMP::OpenMP_CXX dnnl)

add_executable(stream-rate stream_rate.cc)
target_link_libraries(stream-rate PRIVATE Senone::streaming)
