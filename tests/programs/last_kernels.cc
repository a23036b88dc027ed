// A job that pushes, and ends the moment that its ten pieces of device work have.

#include <stallmeter/device_backend.h>
#include <stallmeter/push.h>

namespace {

struct Ended final : stallmeter::DeviceWork {
  std::optional<stallmeter::DeviceResult> Poll() noexcept override {
    return stallmeter::DeviceResult();
  }
};

}  // namespace

int main() {
  const auto pusher = stallmeter::Pusher::Start();
  const stallmeter::DeviceOpMetrics op("step", "gpu:0");
  for (int i = 0; i < 10; ++i) stallmeter::DeviceBackend::Track(op, std::make_unique<Ended>());
  return pusher.ok() ? 0 : 1;
}
