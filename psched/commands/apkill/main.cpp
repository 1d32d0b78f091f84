// apkill: signals every PE of some applications.
#include <psched/client.h>

#include <csignal>

#include "config/error.h"
#include "config/spelling.h"
#include "psched/cli/program.h"
#include "psched/commands/apkill/signal_names.h"
#include "psched/commands/common/arguments.h"
#include "psched/commands/common/table.h"

namespace psched::commands {
namespace {

// kill's "-9" and "-KILL" are no options that a parser knows.
std::vector<std::string> with_signal_as_option(std::vector<std::string> arguments) {
  for (std::string& argument : arguments) {
    if (argument.size() < 2 || argument[0] != '-' || argument[1] == '-') continue;
    const std::string name = argument.substr(1);
    const bool is_option = name == "h" || name == "l" || name.starts_with('s');
    if (signal_named(name) || !is_option) argument = "--signal=" + name;
  }
  return arguments;
}

int parse_signal(const std::string& text) {
  if (const std::optional<int> signal = signal_named(text)) return *signal;
  throw Error("'{}' is not a signal (apkill -l lists them)", excerpt(text));
}

// As kill does, it goes on after one that fails.
int signal_each(const cli::Program& program, const std::vector<Apid>& apids, int signal) {
  api::Client client;
  int status = 0;
  for (const Apid apid : apids) {
    try {
      client.signal(number(apid), signal);
    } catch (const api::Error& error) {
      if (error.cause() == api::Error::Cause::no_daemon) throw;
      program.warn(error.what());
      status = 1;
    }
  }
  return status;
}

int apkill(int argc, char** argv) {
  cli::Program program("apkill", "Send a signal to every PE of each application.");
  int signal = SIGTERM;
  bool list = false;
  std::vector<Apid> apids;
  program.option(
      "-s,--signal", "SIG", [&](const std::string& text) { signal = parse_signal(text); },
      "The signal (TERM); -9 and -KILL work too");
  program.flag("-l,--list", list, "List the signals' names");
  program
      .positional(
          "APID", [&](const std::string& text) { apids.push_back(parse_apid(text)); },
          "As apstat lists them")
      .repeated();
  return program.run(with_signal_as_option({argv + 1, argv + argc}), [&] {
    if (list) {
      cli::print(text_of(wrapped(signal_names(), 80, "")));
      return 0;
    }
    if (apids.empty()) throw UsageError("name an application by its apid");
    return signal_each(program, apids, signal);
  });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::apkill(argc, argv); }
