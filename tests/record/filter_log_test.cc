#include "stallmeter/device.h"
#include "stallmeter/device_backend.h"
#include "stallmeter/iterator.h"
#include "support/fixture.h"

namespace stallmeter {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using FilterLogTest = test::RegistryTest;

TEST_F(FilterLogTest, SaysOnceWhatTheDefaultHides) {
  const IteratorMetrics iterators[] = {IteratorMetrics("a", "GPU", registry),
                                       IteratorMetrics("b", "GPU", registry),
                                       IteratorMetrics("c", "CPU", registry)};
  EXPECT_THAT(
      LogLines(),
      ElementsAre(HasSubstr("gpu:0 is not recorded, since iterators.devices.include is [cpu]")));
}

TEST_F(FilterLogTest, SaysWhatAMistypedIncludeHides) {
  Configure("devices: {include: [gpus]}");
  const DeviceOpMetrics op("op", "cuda:0", registry);
  EXPECT_THAT(LogLines(), ElementsAre(HasSubstr("devices.include is [gpus]")));
}

TEST_F(FilterLogTest, SaysThatAnEntryMatchesNothingAlsoAfterAReload) {
  const DeviceOpMetrics ops[] = {{"op", "cuda:0", registry}, {"op", "cuda:1", registry}};
  Configure("devices: {exclude: [gpu0]}");
  EXPECT_THAT(LogLines(), ElementsAre(HasSubstr(R"("gpu0" in devices matches no device)")));
}

TEST_F(FilterLogTest, IsSilentOnEntriesForOtherRanksAndOnAUuidThatIsNotKnownYet) {
  Configure("devices: {include: [GPU-8f2c5a1e-7b1d, 'dsp:*'], exclude: ['gpu:3', tpu]}");
  const DeviceOpMetrics dsp("op", "dsp:2", registry);
  const DeviceOpMetrics gpu("op", "cuda:0", registry);
  DeviceBackend::Identify(gpu, "name", "GPU-8f2c5a1e-7b1d");
  EXPECT_THAT(LogLines(), IsEmpty());
}

}  // namespace
}  // namespace stallmeter
