#include "psched/daemon/identity.h"

#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"

// Only the control thread looks up names, so the calls with static results are safe here.
namespace psched::daemon {
namespace {

std::optional<std::uint32_t> numeric_id(const std::string& name) try {
  return static_cast<std::uint32_t>(parse_integer(name, 0, UINT32_MAX - 1));
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Peer Peer::of(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    throw_errno("cannot tell who has connected");
  }
  // The first call only finds out how many there are.
  size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  groups.insert(groups.begin(), credentials.gid);
  return {credentials.pid, credentials.uid, std::move(groups)};
}

kernel::Process Peer::process() const {
  auto found = pid > 0 ? kernel::Process::open(pid) : std::nullopt;
  if (!found || kernel::real_user(pid) != uid || found->ended()) {
    throw Error(
        "the daemon cannot see the process that connected; run it in the daemon's pid namespace, "
        "and not set-uid");
  }
  return std::move(*found);
}

void Names::expire() {
  if (kernel::now() - filled_ < std::chrono::minutes(5)) return;
  users_.clear();
  groups_.clear();
  filled_ = kernel::now();
}

const std::string& Names::user(UserId uid) {
  expire();
  const auto [known, added] = users_.try_emplace(uid);
  if (added) {
    const passwd* entry = getpwuid(uid);
    known->second = entry != nullptr ? printable(entry->pw_name) : std::to_string(uid);
  }
  return known->second;
}

std::vector<std::string> Names::groups(const std::vector<gid_t>& gids) {
  expire();
  std::vector<std::string> names;
  for (const gid_t gid : gids) {
    const auto [known, added] = groups_.try_emplace(gid);
    if (added) {
      const group* entry = getgrgid(gid);
      known->second = entry != nullptr ? printable(entry->gr_name) : std::to_string(gid);
    }
    names.push_back(known->second);
  }
  return names;
}

std::optional<UserId> Names::user_id(const std::string& name) {
  const passwd* entry = getpwnam(name.c_str());
  return entry != nullptr ? entry->pw_uid : numeric_id(name);
}

std::optional<gid_t> Names::group_id(const std::string& name) {
  const group* entry = getgrnam(name.c_str());
  return entry != nullptr ? entry->gr_gid : numeric_id(name);
}

std::vector<gid_t> Names::groups_of(UserId uid) {
  const passwd* entry = getpwuid(uid);
  if (entry == nullptr) return {};
  const std::string name = entry->pw_name;
  const gid_t own = entry->pw_gid;
  std::vector<gid_t> gids(1);
  int count = 1;
  while (getgrouplist(name.c_str(), own, gids.data(), &count) < 0) gids.resize(count);
  gids.resize(count);
  return gids;
}

}  // namespace psched::daemon
