#include "stallmeter/server.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <set>
#include <thread>

#include "server/http_client.h"
#include "stallmeter/metrics.h"
#include "support/fixture.h"
#include "support/sanitizers.h"

namespace stallmeter {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class ServerTest : public test::RegistryTest {
 protected:
  Result<Server> Start(int port = 0) const {
    return Server::Start({"127.0.0.1:" + std::to_string(port)}, registry);
  }

  static std::string Get(const Server& server) { return test::GetMetrics(server.port()); }
};

std::set<int> OpenDescriptors() {
  std::set<int> open;
  for (int descriptor = 0; descriptor < 256; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) >= 0) open.insert(descriptor);
  }
  return open;
}

TEST_F(ServerTest, ATakenPortIsAStatusAndRecordingGoesOn) {
  const auto first = Start();
  EXPECT_EQ(
      Start(first->port()).status().message(),
      "cannot listen on 127.0.0.1:" + std::to_string(first->port()) + ": Address already in use");
  CounterFamily("c_total", "", {}, registry).With().Increment();
  EXPECT_THAT(Get(*first), HasSubstr("\nc_total 1\n"));
}

TEST_F(ServerTest, Ipv6WorksOrSaysWhyNot) {
  const auto server = Server::Start({"[::1]:0"}, registry);
  EXPECT_THAT(server.ok() ? server->url() : server.status().message(),
              ::testing::AnyOf(HasSubstr("http://[::1]:"), HasSubstr("built without IPv6")));
}

TEST_F(ServerTest, ABadConfigOrTokenFileStopsTheStart) {
  setenv("STALLMETER_CONFIG", WriteFile("c.yaml", "sever: {}").c_str(), 1);
  const Registry from_environment;
  unsetenv("STALLMETER_CONFIG");
  EXPECT_THAT(Server::Start({"127.0.0.1:0"}, from_environment).status().message(),
              HasSubstr("c.yaml:1: unknown key \"sever\""));
  Configure("server: {bearer_token_file: " + WriteFile("token", " \n") + "}");
  EXPECT_THAT(Start().status().message(), HasSubstr("token: expected a token"));
}

TEST_F(ServerTest, ANewAddressNeedsARestart) {
  Configure("server: {listen: 0}");
  const auto server = Server::Start(registry);
  Configure("server: {listen: 1}");
  EXPECT_THAT(Get(*server), HasSubstr("\nstallmeter_config_restart_needed 1\n"));
  EXPECT_THAT(LogLines(), Contains(HasSubstr("server.listen needs a restart")));
}

TEST_F(ServerTest, LeavesTheHostsSignalsAndDescriptorsAsTheyWere) {
  const sighandler_t handler = [](int) {};
  const sighandler_t original = std::signal(SIGPIPE, handler);
  const std::set<int> before = OpenDescriptors();
  for (int attempt = 0; attempt < 10; ++attempt) {
    const Registry fresh;
    const auto server = Server::Start({"127.0.0.1:0"}, fresh);
    for (const int descriptor : OpenDescriptors()) {
      EXPECT_TRUE(before.contains(descriptor) || fcntl(descriptor, F_GETFD) == FD_CLOEXEC);
    }
    EXPECT_THAT(Get(*server), HasSubstr("stallmeter_build_info"));
    EXPECT_EQ(std::signal(SIGPIPE, handler), handler);
  }
  EXPECT_EQ(OpenDescriptors(), before);
  std::signal(SIGPIPE, original);
}

TEST_F(ServerTest, AMalformedRequestLeavesTheHostsCalendarTimeAlone) {
  const auto server = Start();
  const std::time_t epoch = 0;
  const std::tm* const shared_by_all_threads = std::gmtime(&epoch);
  const auto answer = internal::Fetch({"NO METHOD", {{"127.0.0.1", server->port()}, "/"}},
                                      std::chrono::seconds(30));
  EXPECT_THAT(answer.status().message(), HasSubstr("status 400"));
  EXPECT_EQ(shared_by_all_threads->tm_year, 70);
}

TEST_F(ServerTest, AChildForkedDuringScrapesCountsOnceAndTheParentServesOn) {
  const Counter counter = CounterFamily("c_total", "", {}, registry).With();
  std::optional<Server> server = *Start();
  constexpr int kChildren = 30;
  {
    const std::jthread scraper([&](const std::stop_token& stop) {
      // The sanitizers' own allocators can hang in a child that was forked while they were in use.
      for (int i = 0; i < 10'000 && !test::kSanitized && !stop.stop_requested(); ++i) Get(*server);
    });
    for (int child = 0; child < kChildren; ++child) {
      if (test::kSanitized) std::this_thread::sleep_for(std::chrono::milliseconds(20));
      ASSERT_TRUE(test::InChild([&] {
        counter.Increment();
        server.reset();
        EXPECT_EQ(Value("c_total"), child + 1);
      }));
    }
  }
  EXPECT_THAT(Get(*server), HasSubstr("\nc_total 30\n"));
}

TEST_F(ServerTest, AChildDoesNotKeepThePortOfAParentThatDied) {
  int ports[2];
  int release[2];
  ASSERT_EQ(pipe(ports) + pipe(release), 0);
  int port = 0;
  ASSERT_TRUE(test::InChild([&] {
    const auto server = Start();
    port = server->port();
    if (fork() == 0) {
      close(release[1]);
      _exit(write(ports[1], &port, sizeof port) + read(release[0], &port, 1));
    }
    _exit(0);
  }));
  ASSERT_EQ(read(ports[0], &port, sizeof port), sizeof port);
  EXPECT_TRUE(Start(port).ok());
  for (const int descriptor : {ports[0], ports[1], release[0], release[1]}) close(descriptor);
}

}  // namespace
}  // namespace stallmeter
