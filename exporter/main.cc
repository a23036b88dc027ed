#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "commands.h"
#include "config/values.h"
#include "serving.h"
#include "stallmeter/registry.h"

namespace {

namespace command = stallmeter::command;
using stallmeter::internal::ParseDuration;
using stallmeter::internal::ParseListenAddress;

constexpr int kWrongUsage = 2;

template <typename Parse>
CLI::Validator ParsesWith(Parse parse) {
  return {[parse](const std::string& text) { return parse(text).status().message(); }, ""};
}

CLI::App* AddServing(CLI::App& app, const char* name, const char* description,
                     command::ServingOptions& options) {
  CLI::App* const subcommand = app.add_subcommand(name, description);
  subcommand->add_option("--config", options.config, "A YAML config, watched for changes")
      ->type_name("FILE");
  subcommand->add_option("--listen", options.listen, "In place of server.listen; port 0 picks one")
      ->type_name("ADDRESS:PORT")
      ->check(ParsesWith(ParseListenAddress));
  return subcommand;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Metrics for machine-learning jobs, and what limits them.", "stallmeter");
  app.set_version_flag("--version", stallmeter::Version());
  app.require_subcommand(1);
  int status = EXIT_SUCCESS;
  command::ServingOptions serving;

  command::DemoOptions demo_options;
  CLI::App* const demo = AddServing(
      app, "demo", "Run a pipeline over the files in DIR, and serve its metrics", serving);
  demo->add_option("DIR", demo_options.folder, "The folder to read")->capture_default_str();
  demo->add_option_function<std::string>(
          "--duration",
          [&](const std::string& text) { demo_options.duration = *ParseDuration(text); },
          "Exit after this long, such as 10s")
      ->check(ParsesWith(ParseDuration));
  demo->add_option("--epochs", demo_options.epochs, "Stop the work after N passes, and serve on")
      ->type_name("N")
      ->check(CLI::NonNegativeNumber);
  demo->add_option_function<std::string>(
          "--slow",
          [&](const std::string& name) {
            demo_options.slow = stallmeter::demo::StagesByName().at(name);
          },
          "Make this stage the bottleneck")
      ->type_name("STAGE")
      ->transform(CLI::IsMember(stallmeter::demo::StagesByName(), CLI::ignore_case));
  demo->add_option("--workers", demo_options.workers, "Threads that compress")
      ->type_name("N")
      ->check(CLI::Range(1, 64))
      ->capture_default_str();
  demo->callback([&] { status = command::Demo(serving, demo_options); });

  std::string config_file;
  CLI::App* const check =
      app.add_subcommand("check-config", "Validate a config, and print it in full");
  check->add_option("FILE", config_file, "The YAML file")->required();
  check->callback([&] { status = command::CheckConfig(config_file); });

  command::DiagnoseOptions diagnose_options;
  CLI::App* const diagnose = app.add_subcommand("diagnose", "Say what limits a job");
  diagnose
      ->add_option("SOURCE", diagnose_options.source,
                   "The URL of an endpoint, or a profile in MindSpore's format")
      ->required();
  diagnose->add_flag("--json", diagnose_options.json, "Print JSON, for scripts");
  diagnose
      ->add_option("--bearer-token-file", diagnose_options.token_file,
                   "The token, if the endpoint asks for one")
      ->type_name("FILE");
  diagnose->callback([&] { status = command::PrintDiagnosis(diagnose_options); });

  CLI::App* const run = AddServing(app, "run", "Run CMD, and serve all of its processes", serving);
  CLI::Option* const program = run->add_option("CMD", "The command and its arguments, after --");
  program->expected(1, -1)->allow_extra_args()->required();
  run->positionals_at_end();
  run->callback([&] {
    // Straight from argv, since CLI11 would split "[0,1]" in two.
    const auto words = std::ranges::count(run->parse_order(), program);
    status = command::Run(serving, {argv + argc - words, argv + argc});
  });

  std::string store;
  CLI::App* const serve = AddServing(app, "serve", "Serve what other processes record", serving);
  serve->add_option("--store", store, "The file that they share")
      ->type_name("PATH")
      ->envname("STALLMETER_STORE")
      ->check([](const std::string& path) { return path.empty() ? "the path is empty" : ""; })
      ->required();
  serve->callback([&] { status = command::Serve(serving, store); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == EXIT_SUCCESS ? EXIT_SUCCESS : kWrongUsage;
  }
  // The status of `run` is its command's, whatever became of our own output.
  if (status == EXIT_SUCCESS && !*run && !std::cout.flush()) {
    return command::Fail(stallmeter::Status::Error("cannot write to standard output"));
  }
  return status;
}
