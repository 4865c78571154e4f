cmake_minimum_required(VERSION 4.4)
project(ScoreLive LANGUAGES CXX)

find_package(Senone 0.1 REQUIRED)

add_executable(score-live score_live.cc)
target_link_libraries(score-live PRIVATE Senone::streaming)
