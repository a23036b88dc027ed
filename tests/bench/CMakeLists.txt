find_package(benchmark CONFIG REQUIRED)
find_package(OpenCL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

# *_bench.cc files add rows to the table, through the public headers alone.
file(GLOB rows CONFIGURE_DEPENDS *_bench.cc)
add_library(bench_rows OBJECT EXCLUDE_FROM_ALL table.cc ${rows})
target_include_directories(bench_rows PRIVATE .. ${PROJECT_SOURCE_DIR}/lib/include)
target_link_libraries(bench_rows PUBLIC benchmark::benchmark prometheus-cpp::core prometheus-cpp::pull)

add_custom_target(benchmarks)
foreach(linkage static shared)
  add_executable(bench_${linkage} EXCLUDE_FROM_ALL)
  target_link_libraries(bench_${linkage} PRIVATE bench_rows stallmeter_${linkage})
  add_dependencies(benchmarks bench_${linkage})
endforeach()

# Each *_report.cc is a program that takes measurements of its own, and prints them.
file(GLOB reports CONFIGURE_DEPENDS *_report.cc)
foreach(report IN LISTS reports)
  cmake_path(GET report STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${report})
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE stallmeter_internal)
  add_dependencies(benchmarks ${name})
endforeach()
target_compile_definitions(opencl_report PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(opencl_report PRIVATE OpenCL::OpenCL prometheus-cpp::core)
