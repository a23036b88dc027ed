// The default registry's store, rank and config, and the ways out for its metrics.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <optional>

#include "job/membership.h"
#include "python/bindings.h"
#include "stallmeter/push.h"
#include "stallmeter/server.h"

namespace stallmeter::python {
namespace {

using internal::Membership;

// A Server or a Pusher that Python ends at a time of its choosing.
template <typename Service>
struct Running {
  std::optional<Service> service;

  void Close() {
    std::optional<Service> closing = std::exchange(service, std::nullopt);
    Waiting([&] { closing.reset(); });
  }
};

void BindRegistry(nb::module_& module) {
  module.attr("__version__") = Version();
  module.def(
      "join_job",
      [](std::optional<int> rank_in_group, std::optional<int> spawned) {
        Registry::Default();
        const internal::SetupLock lock;
        Membership::Get().UpdateRank(rank_in_group, spawned);
        return Membership::Get().TakeNewVariables();
      },
      nb::arg().none(), nb::arg().none());
  module.def("mark_in_pool", [] {
    const internal::SetupLock lock;
    Membership::Get().MarkInPool();
  });
  module.def("set_rank", SetRank);
  module.def("load_config", [](const nb::bytes& path) {
    RaiseIfRefused(Waiting([name = ToPath(path)] { return Registry::Default().LoadConfig(name); }));
  });
  module.def("configure", [](std::string_view yaml) {
    const Config config = ValueOrRaise(Config::Parse(yaml), PyExc_ValueError);
    RaiseIfRefused(Registry::Default().Configure(config));
  });
  module.def("check_config", [] { RaiseIfRefused(Registry::Default().status()); });
  module.def("configured_listen", [] { return Registry::Default().config().server.listen; });
}

}  // namespace

void BindServing(nb::module_& module) {
  BindRegistry(module);

  nb::class_<Running<Server>>(module, "Server")
      .def("__init__",
           [](Running<Server>* self, const std::string& listen) {
             auto server = Waiting([&] { return Server::Start({listen}); });
             new (self) Running<Server>{ValueOrRaise(std::move(server), PyExc_OSError)};
           })
      .def_prop_ro(
          "url",
          [](const Running<Server>& self) { return self.service ? self.service->url() : ""; })
      .def_prop_ro(
          "listening",
          [](const Running<Server>& self) { return self.service && self.service->listening(); })
      .def("close", &Running<Server>::Close);

  nb::class_<Running<Pusher>>(module, "Pusher")
      .def("__init__",
           [](Running<Pusher>* self) {
             new (self) Running<Pusher>{ValueOrRaise(Pusher::Start(), PyExc_ValueError)};
           })
      .def("close", &Running<Pusher>::Close);

  module.def("scrape", [](std::string_view accept) {
    {
      const internal::SetupLock lock;
      Membership::Get().WarnIfShortLived();
    }
    const ScrapeResponse response = Waiting([&] { return Scrape(accept); });
    return nb::make_tuple(nb::bytes(response.body.data(), response.body.size()),
                          response.content_type);
  });
}

}  // namespace stallmeter::python
