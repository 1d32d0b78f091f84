#include "psched/commands/apkill/command_line.h"

#include <algorithm>
#include <utility>

#include "config/signal_names.h"

namespace psched::commands {

std::vector<std::string> with_signal_as_option(std::vector<std::string> arguments) {
  bool is_value = false;
  for (std::string& argument : arguments) {
    if (std::exchange(is_value, false)) continue;
    is_value =
        argument == "-u" || argument == "--user" || argument == "-r" || argument == "--reason";
    if (is_value || argument.size() < 2 || argument[0] != '-' || argument[1] == '-') continue;
    const std::string name = argument.substr(1);
    // Not "-rTEXT": a mistyped -rtmin would become a reason, and TERM would be sent.
    const bool is_option = name == "h" || name == "l" || name[0] == 's' || name[0] == 'u';
    if (signal_named(name) || !is_option) argument = "--signal=" + name;
  }
  return arguments;
}

std::vector<Apid> applications_of(const gang::Snapshot& snapshot, const UserList& users,
                                  const std::vector<Apid>& apids) {
  std::vector<Apid> chosen;
  const auto consider = [&](const gang::AppStatus& app) {
    const bool named = apids.empty() || std::ranges::count(apids, app.apid) != 0;
    if (named && users.has(app.uid, app.user)) chosen.push_back(app.apid);
  };
  std::for_each(snapshot.posted.rbegin(), snapshot.posted.rend(), consider);
  std::ranges::for_each(snapshot.launched, consider);
  return chosen;
}

}  // namespace psched::commands
