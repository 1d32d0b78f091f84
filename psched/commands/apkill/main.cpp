// apkill: signals every PE of some applications.
#include <algorithm>
#include <csignal>

#include "config/error.h"
#include "config/spelling.h"
#include "psched/cli/program.h"
#include "psched/client/connection.h"
#include "psched/client/status.h"
#include "psched/commands/apkill/command_line.h"
#include "psched/commands/apkill/signal_names.h"
#include "psched/commands/common/arguments.h"
#include "psched/commands/common/table.h"

namespace psched::commands {
namespace {

struct Order {
  int signal = SIGTERM;
  std::string reason;
  UserList users;
  std::vector<Apid> apids;
};

int parse_signal(const std::string& text) {
  if (const std::optional<int> signal = signal_named(text)) return *signal;
  throw Error("'{}' is not a signal (apkill -l lists them)", excerpt(text));
}

// As kill does, it goes on after one that fails.
int signal_each(const cli::Program& program, const Order& order, const std::vector<Apid>& apids) {
  const auto directory = protocol::RunDirectory::find();
  int status = 0;
  for (const Apid apid : apids) {
    try {
      client::Connection::open(directory).ask(protocol::Signal{apid, order.signal, order.reason});
    } catch (const client::Refusal& refusal) {
      // One that nobody named may have ended by itself since it was listed.
      if (order.apids.empty() && refusal.cause() == protocol::Cause::unknown) continue;
      program.warn(refusal.what());
      status = 1;
    }
  }
  return status;
}

int signal_users(const cli::Program& program, const Order& order) {
  client::Status status;
  const std::vector<Apid> chosen = applications_of(status.read(), order.users, order.apids);
  status.require_fresh();
  const std::string whose = excerpt(joined(order.users.users, " or "));
  if (chosen.empty() && order.apids.empty()) throw Error("there is no application of {}", whose);
  int result = signal_each(program, order, chosen);
  for (const Apid apid : order.apids) {
    if (std::ranges::count(chosen, apid) != 0) continue;
    program.warn(fmt::format("there is no application {} of {}", apid, whose));
    result = 1;
  }
  return result;
}

int apkill(int argc, char** argv) {
  cli::Program program("apkill", "Send a signal to every PE of each application.");
  Order order;
  bool list = false;
  program.option(
      "-s,--signal", "SIG", [&](const std::string& text) { order.signal = parse_signal(text); },
      "The signal (TERM); -9 and -KILL work too");
  program.option(
      "-u,--user", "USER", [&](const std::string& text) { order.users.add(text); },
      "All of this user's; with APIDs, only those of them");
  program.option(
      "-r,--reason", "TEXT", [&](const std::string& text) { order.reason = parse_reason(text); },
      "Why, for the owner and the audit trail");
  program.flag("-l,--list", list, "List the signals' names");
  program
      .positional(
          "APID", [&](const std::string& text) { order.apids.push_back(parse_apid(text)); },
          "As apstat lists them")
      .repeated();
  return program.run(with_signal_as_option({argv + 1, argv + argc}), [&] {
    if (list) {
      cli::print(text_of(wrapped(signal_names(), 80, "")));
      return 0;
    }
    if (!order.users.empty()) return signal_users(program, order);
    if (order.apids.empty()) throw UsageError("name an application by its apid, or a user with -u");
    return signal_each(program, order, order.apids);
  });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::apkill(argc, argv); }
