#pragma once

#include <CL/cl.h>
#include <stallmeter/device.h>

#include <array>
#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

// A small recurrent network with fixed weights, on the first OpenCL device. Its answers mean
// nothing, but they take real work. Failures throw std::runtime_error.
class Model {
 public:
  static constexpr std::size_t kWidth = 64;
  using State = std::array<float, kWidth>;

  Model(std::size_t max_batch, int layers);

  static State Embed(std::string_view text);
  static int Token(const State& state);

  // Advances each state by one token. For one thread at a time.
  void Step(std::vector<State>& batch);

 private:
  template <typename Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

  void Launch(std::size_t rows, cl_event* event);

  Owned<cl_context> context_{nullptr, clReleaseContext};
  Owned<cl_command_queue> queue_{nullptr, clReleaseCommandQueue};
  Owned<cl_program> program_{nullptr, clReleaseProgram};
  Owned<cl_kernel> kernel_{nullptr, clReleaseKernel};
  Owned<cl_mem> states_{nullptr, clReleaseMemObject};
  const stallmeter::DeviceOpMetrics forward_{"forward", "opencl:0"};
};
