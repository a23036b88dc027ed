#include "config/devices.h"
#include "support/fixture.h"

namespace stallmeter {
namespace {

using namespace std::chrono_literals;
using internal::Allows;
using internal::DeviceLabel;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ConfigTest = test::RegistryTest;

Config Parsed(const std::string& yaml) {
  const auto config = Config::Parse(yaml);
  EXPECT_TRUE(config.ok()) << config.status().message();
  return config.ok() ? *config : Config();
}

std::string ErrorIn(const std::string& yaml) {
  return Config::Parse(yaml, "f.yaml").status().message();
}

TEST_F(ConfigTest, PrintsWhatItReadsBack) {
  const Config config = Parsed(R"(
server: {listen: ":9000"}
pipelines: {sample_interval: 1.5s}
labels: {team: "a \"b\"\né: #", "null": "~"}
buckets: {x: [0.25, 1e3, +Inf]})");
  EXPECT_EQ(config.server.listen, "0.0.0.0:9000");
  EXPECT_EQ(config.pipelines.sample_interval, 1500ms);
  EXPECT_THAT(config.buckets.at("x"), ElementsAre(0.25, 1000));
  const Config again = Parsed(config.ToYaml());
  EXPECT_EQ(again.labels, (Labels{{"team", "a \"b\"\né: #"}, {"null", "~"}}));
  EXPECT_EQ(again.ToYaml(), config.ToYaml());
}

TEST_F(ConfigTest, ReadsFilesAsPeopleSaveThem) {
  const std::string clean = Parsed("phases:\n  log: true\ndevices:\n  exclude: [gpu:1]\n").ToYaml();
  ASSERT_NE(clean, Config().ToYaml());
  for (const char* saved : {
           "\xEF\xBB\xBFphases:\r\n  log: true\r\n\r\ndevices:\r\n  exclude: [gpu:1]\r\n",
           "# old Mac\rphases:\r  log: true\rdevices:\r  exclude: [gpu:1]\r",
           "---\n\nPhases:\n  LOG: tRUE  # why\nDevices:\n  Exclude: CUDA:01\n---\n",
           "phases: {log: yes}\ndevices:\n  include:\n  exclude:\n    - /gpu:1\nlabels:\n",
       }) {
    EXPECT_EQ(Parsed(saved).ToYaml(), clean) << saved;
  }
}

TEST_F(ConfigTest, NamesFileLineAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"\ndevices:\n  inclde: []",
       R"(f.yaml:3: devices: unknown key "inclde"; the nearest valid key is "include")"},
      {"labels: {}\nLabels: {}", R"(f.yaml:2: duplicate key "labels")"},
      {"phases:\n  log: maybe", R"(f.yaml:2: phases.log: "maybe" is not true or false)"},
      {"diagnosis: {window: 60}",
       R"(f.yaml:1: diagnosis.window: "60" is not a duration with a unit)"},
      {"diagnosis: {window: 2h}", "is not from 1s to 1h"},
      {"server: {listen: 'example.com:80'}", "is not an IP address"},
      {"server: {listen: '127.0.0.1:65536'}", "port from 0 to 65535"},
      {"server: [a]", R"(f.yaml:1: server: expected lines of "key: value")"},
      {"limits: {series_per_metric: 1.5}", "is not a whole number"},
      {"buckets:\n  x:\n  - 2\n  - 1", "f.yaml:4: buckets.x: bounds must rise"},
      {"buckets: {x: ['0,5']}", "is not a number"},
      {"labels: {le: x}", "is reserved"},
      {"labels: {a-b: x}", "may have only"},
      {"labels: {a: \xff}", "is not UTF-8"},
      {"devices: {include: ['gpu:x']}", "is not a device name"},
      {"devices: {include: [0]}", "needs a device type"},
      {"devices: {include: [*]}", "in quotes"},
      {"push: {url: 'https://gateway'}", "is not plain http"},
      {"labels: {a: [", "f.yaml:1: end of sequence flow not found"},
      {"labels: {}\n---\nlabels: {}", "f.yaml:3: a second document"},
      {"labels: &a {x: *a}", "refers to its own anchor"},
      {",", "this is not YAML"},
      {"phases:\n\tlog: true", "there is a tab here"},
      {"phases:\n  log:\u00A0true", "there is a no-break space here"},
  };
  for (const auto& [yaml, message] : cases) EXPECT_THAT(ErrorIn(yaml), HasSubstr(message)) << yaml;
}

TEST_F(ConfigTest, RefusesWhatIsPastItsLimits) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 30; ++i) {
    const std::string alias = "*a" + std::to_string(i - 1) + ", ";
    bomb += "a" + std::to_string(i) + ": &a" + std::to_string(i) + " [";
    for (int copy = 0; copy < 9; ++copy) bomb += alias;
    bomb += "]\n";
  }
  EXPECT_THAT(ErrorIn(bomb), HasSubstr("f.yaml:6: aliases expand the file to over 100000 values"));
  EXPECT_THAT(ErrorIn(std::string(1000, '[')), HasSubstr("nested over 16 levels"));
  const std::string comment = '#' + std::string((1 << 20) - 1, 'x');
  EXPECT_TRUE(Config::Load(WriteFile("at.yaml", comment)).ok());
  EXPECT_THAT(Config::Load(WriteFile("over.yaml", comment + 'x')).status().message(),
              HasSubstr("over.yaml: the file is over 1 MiB"));
  EXPECT_THAT(Config::Load(folder / "none.yaml").status().message(),
              HasSubstr("none.yaml: No such file"));
  EXPECT_THAT(Config::Load(folder).status().message(), HasSubstr("Is a directory"));
}

TEST_F(ConfigTest, AConfigMadeInCodeIsCheckedAndSpeltCanonically) {
  Config config;
  config.devices.exclude = {"CUDA:1"};
  ASSERT_TRUE(registry.Configure(config).ok());
  config.limits.series_per_metric = 0;
  EXPECT_THAT(registry.Configure(config).message(), HasSubstr("limits.series_per_metric"));
  EXPECT_THAT(registry.config().devices.exclude, ElementsAre("gpu:1"));
  EXPECT_EQ(registry.config().limits.series_per_metric, 2000);
}

TEST(DeviceTest, EverySpellingGivesOneLabel) {
  const std::pair<const char*, const char*> cases[] = {
      {"CPU", "cpu:0"},         {"cpu:0", "cpu:0"},
      {"/gpu:1", "gpu:1"},      {"cuda:1", "gpu:1"},
      {"XLA_GPU", "xla_gpu:0"}, {"/job:worker/replica:0/task:0/device:GPU:1", "gpu:1"}};
  for (const auto& [name, label] : cases) EXPECT_EQ(*DeviceLabel(name), label);
  for (const char* name : {"", "gpu:", "gpu:-1", "1", "g pu"})
    EXPECT_FALSE(DeviceLabel(name).ok()) << name;
}

TEST(DeviceTest, FiltersMatchTypesNamesGlobsAndUuids) {
  for (const char* entry :
       {"GPU", "cuda", "cuda:1", "'gpu:[12]'", "'CUDA:*'", "'*'", "GPU-AB12-cd", "ab12-CD"}) {
    const std::string list = std::string(entry) + "}";
    EXPECT_TRUE(Allows(Parsed("devices: {include: " + list).devices, "gpu:1", "GPU-ab12-cd"))
        << entry;
    EXPECT_FALSE(Allows(Parsed("devices: {exclude: " + list).devices, "gpu:1", "GPU-ab12-cd"))
        << entry;
  }
  for (const char* entry : {"cpu", "gpu:10", "gp", "GPU-ab12", "[]"}) {
    const Config config = Parsed("devices: {include: " + std::string(entry) + "}");
    EXPECT_FALSE(Allows(config.devices, "gpu:1", "GPU-ab12-cd")) << entry;
  }
}

}  // namespace
}  // namespace stallmeter
