#include "model.h"

#include <stallmeter/opencl.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace {

constexpr char kSource[] = R"(
kernel void forward(global float* states) {
  global float* state = states + get_global_id(0) * WIDTH;
  float next[WIDTH];
  for (int layer = 0; layer < LAYERS; ++layer) {
    for (int i = 0; i < WIDTH; ++i) {
      float sum = 0.1f;
      for (int j = 0; j < WIDTH; ++j) sum += state[j] * (((i * 37 + j * j + layer) & 15) - 7.5f);
      next[i] = sum / (1 + fabs(sum));
    }
    for (int i = 0; i < WIDTH; ++i) state[i] = next[i];
  }
})";

void Check(cl_int code, const std::string& action) {
  if (code != CL_SUCCESS) {
    throw std::runtime_error("cannot " + action + ": OpenCL error " + std::to_string(code));
  }
}

cl_device_id FirstDevice() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS ||
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) != CL_SUCCESS) {
    throw std::runtime_error(
        "no OpenCL platform has a device; install a driver, such as pocl-opencl-icd for the CPU");
  }
  return device;
}

}  // namespace

Model::Model(std::size_t max_batch, int layers) {
  cl_device_id device = FirstDevice();
  cl_int code = CL_SUCCESS;
  context_.reset(clCreateContext(nullptr, 1, &device, nullptr, nullptr, &code));
  Check(code, "make a context");
  queue_.reset(clCreateCommandQueue(context_.get(), device, CL_QUEUE_PROFILING_ENABLE, &code));
  Check(code, "make a queue");
  const char* source = kSource;
  program_.reset(clCreateProgramWithSource(context_.get(), 1, &source, nullptr, &code));
  Check(code, "load the kernel");
  const std::string options =
      "-DWIDTH=" + std::to_string(kWidth) + " -DLAYERS=" + std::to_string(layers);
  Check(clBuildProgram(program_.get(), 1, &device, options.c_str(), nullptr, nullptr),
        "build the kernel");
  kernel_.reset(clCreateKernel(program_.get(), "forward", &code));
  Check(code, "find the kernel");
  std::vector<State> zeros(max_batch);
  states_.reset(clCreateBuffer(context_.get(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                               max_batch * sizeof(State), zeros.data(), &code));
  Check(code, "make a buffer");
  cl_mem states = states_.get();
  Check(clSetKernelArg(kernel_.get(), 0, sizeof(cl_mem), &states), "pass the buffer");

  // The first launch compiles, which no request should wait for.
  Launch(1, nullptr);
  Check(clFinish(queue_.get()), "warm up");
}

Model::State Model::Embed(std::string_view text) {
  State state = {};
  for (std::size_t i = 0; i < text.size(); ++i) {
    state[i % kWidth] += static_cast<float>(static_cast<unsigned char>(text[i])) / 255;
  }
  return state;
}

int Model::Token(const State& state) {
  return static_cast<int>(std::max_element(state.begin(), state.end()) - state.begin());
}

void Model::Step(std::vector<State>& batch) {
  const std::size_t bytes = batch.size() * sizeof(State);
  Check(clEnqueueWriteBuffer(queue_.get(), states_.get(), CL_TRUE, 0, bytes, batch.data(), 0,
                             nullptr, nullptr),
        "write the input");
  cl_event event = nullptr;
  Launch(batch.size(), &event);
  stallmeter::opencl::Track(forward_, event);  // Its time goes to the current batch's requests.
  clReleaseEvent(event);
  Check(clEnqueueReadBuffer(queue_.get(), states_.get(), CL_TRUE, 0, bytes, batch.data(), 0,
                            nullptr, nullptr),
        "read the output");
}

void Model::Launch(std::size_t rows, cl_event* event) {
  const std::size_t group = 1;
  Check(clEnqueueNDRangeKernel(queue_.get(), kernel_.get(), 1, nullptr, &rows, &group, 0, nullptr,
                               event),
        "launch the kernel");
}
