# The public interface: a shared library, its one header, and the package that find_package(Senone) reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(senone-streaming SHARED load_scorer.cc recognizer.cc streaming.cc)
join_each_folder(senone-streaming)
add_library(Senone::streaming ALIAS senone-streaming)
set_target_properties(senone-streaming PROPERTIES
  EXPORT_NAME streaming
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH ""
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_features(senone-streaming INTERFACE cxx_std_17)
include_root_of(senone root)
target_sources(senone-streaming PUBLIC FILE_SET HEADERS BASE_DIRS ${root} FILES ${root}/senone/streaming.h)
target_link_libraries(senone-streaming PRIVATE senone::recognition OpenMP::OpenMP_CXX)
target_link_options(senone-streaming PRIVATE LINKER:--as-needed,--no-undefined
                                             LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Senone)
install(TARGETS senone-streaming EXPORT Senone FILE_SET HEADERS INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT Senone NAMESPACE Senone:: FILE SenoneConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(SenoneConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/SenoneConfigVersion.cmake DESTINATION ${package_dir})
