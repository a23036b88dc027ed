cmake_minimum_required(VERSION 3.22)
project(model_server LANGUAGES CXX)

if(NOT TARGET stallmeter::stallmeter)
  find_package(stallmeter REQUIRED)
endif()
find_package(CLI11 CONFIG REQUIRED)
find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
find_path(CIVETWEB_INCLUDE civetweb.h REQUIRED)
find_library(CIVETWEB_LIBRARY civetweb REQUIRED)

add_executable(model_server batcher.cc main.cc model.cc)
target_compile_features(model_server PRIVATE cxx_std_17)
target_compile_definitions(model_server PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(model_server SYSTEM PRIVATE ${CIVETWEB_INCLUDE})
target_link_libraries(model_server PRIVATE
  stallmeter::stallmeter CLI11::CLI11 OpenCL::OpenCL Threads::Threads ${CIVETWEB_LIBRARY})
