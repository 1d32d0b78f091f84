// Moving processes into an apteam's groups. This may wait for the kernel's cgroup locks.
#pragma once

#include <vector>

#include "kernel_iface/apteam.h"

namespace psched::kernel {

// The groups that its processes are to be in, one in each hierarchy.
std::vector<Cgroup> groups_of(const ApteamRecord& record);

// False if the process has ended. Throws if the kernel refuses.
bool admit(const ApteamRecord& record, ProcessId root);

// systemd-run asks which scope it is in before it becomes its program, and fails if it is in none.
// So only the end of an apteam takes it back before that.
enum class Strays : unsigned char { settled, all };

// Its roots and its members' descendants, as far as they are in no apteam. Parents come first.
std::vector<ProcessId> strays_of(const ApteamRecord& record, Strays which);
// Moves them in, with what they fork meanwhile.
void admit_strays(const ApteamRecord& record, Strays which);

}  // namespace psched::kernel
