find_package(Boost REQUIRED COMPONENTS program_options)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)

# The parsers and what they link to, without a device. Only the former guide the fuzzer.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB parsers CONFIGURE_DEPENDS
     ${src}/base/*.cc ${src}/io/*.cc ${src}/io/htk/*.cc ${src}/model/*.cc ${src}/model/kaldi/*.cc
     ${src}/model/tnet/*.cc ${src}/nnet/components/*.cc
     ${src}/train/run/checkpoint.cc ${src}/train/run/history.cc ${src}/train/run/schedule.cc
     ${src}/cli/command_line.cc ${src}/cli/run_options.cc ${src}/cli/training_options.cc ${src}/cli/tnet/learning_rule.cc)
set(others cumatrix/cu_math.cc cumatrix/device.cc cumatrix/stepwise_recurrence.cc nnet/chain.cc nnet/component.cc
           nnet/network.cc nnet/registry.cc)
list(TRANSFORM others PREPEND ${src}/)
set_property(SOURCE ${parsers} PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
set_property(SOURCE ${src}/base/log.cc PROPERTY COMPILE_DEFINITIONS SENONE_VERSION="${PROJECT_VERSION}")
add_library(senone-parsers STATIC ${parsers} ${others})
target_include_directories(senone-parsers PUBLIC ${src} ..)
target_link_libraries(senone-parsers PUBLIC spdlog::spdlog Boost::program_options ZLIB::ZLIB)
target_compile_options(senone-parsers PUBLIC -Wno-bitwise-conditional-parentheses)

add_executable(senone-fuzz fuzzer.cc mutator.cc sandbox.cc targets.cc)
target_link_libraries(senone-fuzz PRIVATE senone-parsers)
target_link_options(senone-fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=open,--wrap=popen)

add_executable(senone-fuzz-seeds seeds.cc)
target_link_libraries(senone-fuzz-seeds PRIVATE senone-parsers)
