find_package(OpenCL REQUIRED)
target_link_libraries(${target} PRIVATE OpenCL::OpenCL)
target_compile_definitions(${target} PRIVATE CL_TARGET_OPENCL_VERSION=120)

# Without the CUDA toolkit, the tests that need it skip.
find_path(STALLMETER_CUDA_INCLUDE cuda.h PATHS /usr/local/cuda/include)
find_library(STALLMETER_CUDA_STUB cuda PATHS /usr/local/cuda/lib64/stubs)
if(STALLMETER_CUDA_INCLUDE AND STALLMETER_CUDA_STUB)
  target_include_directories(${target} SYSTEM PRIVATE ${STALLMETER_CUDA_INCLUDE})
  target_compile_definitions(${target} PRIVATE STALLMETER_CUDA_STUB="${STALLMETER_CUDA_STUB}")
endif()
