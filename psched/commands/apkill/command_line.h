// What apkill's arguments mean: which is the signal, and whose applications get it.
#pragma once

#include <string>
#include <vector>

#include "gang/api/snapshot.h"
#include "psched/commands/common/arguments.h"

namespace psched::commands {

// kill's "-9" and "-KILL" are no options that a parser knows. A signal's name wins over an option
// that it begins with, so "-usr1" names no user.
std::vector<std::string> with_signal_as_option(std::vector<std::string> arguments);

// These users' applications; if there are `apids`, only those among them. The posted ones come
// first, and of them the next to be launched last, so that no signal makes room for another.
std::vector<Apid> applications_of(const gang::Snapshot& snapshot, const UserList& users,
                                  const std::vector<Apid>& apids);

}  // namespace psched::commands
