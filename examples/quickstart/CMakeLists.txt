cmake_minimum_required(VERSION 3.22)
project(quickstart LANGUAGES CXX)

if(NOT TARGET stallmeter::stallmeter)
  find_package(stallmeter REQUIRED)
endif()

add_executable(quickstart quickstart.cc)
target_link_libraries(quickstart PRIVATE stallmeter::stallmeter)
