# Builds one C file against an installed corelane: cmake -S . -B BUILD -DSOURCE=FILE
cmake_minimum_required(VERSION 3.16)
project(program C)

find_package(corelane 999 QUIET)
if(corelane_FOUND)
  message(FATAL_ERROR "corelane ${corelane_VERSION} was taken for version 999")
endif()

find_package(corelane 0.2 REQUIRED)
add_executable(program "${SOURCE}")
target_link_libraries(program corelane::corelane m)
