find_package(GTest REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
include(GoogleTest)

set(SENONE_TEST_FILES "." CACHE STRING "A regular expression for the *_test.cc files to build")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/tests/fuzz/[^/]*$")
set(tests ${sources})
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
list(FILTER tests INCLUDE REGEX "_test\\.cc$")
list(FILTER tests INCLUDE REGEX "${SENONE_TEST_FILES}")
add_executable(senone-tests ${sources} ${tests})
join_each_folder(senone-tests)
# Beside bin/ and lib/, so that it finds the GPU back end as the programs do.
set_target_properties(senone-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
target_include_directories(senone-tests PRIVATE .)
get_property(folders GLOBAL PROPERTY SENONE_FOLDERS)
target_link_libraries(senone-tests PRIVATE ${folders} Senone::streaming sndfile ${OpenMP_CXX_LIBRARIES} GTest::gmock
                                           GTest::gtest_main)
target_compile_definitions(senone-tests PRIVATE SENONE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
# Tests take longer to compile than to run, above all under a sanitizer.
if(SENONE_SANITIZE)
  target_compile_options(senone-tests PRIVATE -O0)
else()
  target_compile_options(senone-tests PRIVATE -O1)
endif()

gtest_discover_tests(senone-tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
