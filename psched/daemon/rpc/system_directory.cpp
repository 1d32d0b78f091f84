#include "psched/daemon/rpc/system_directory.h"

#include <grp.h>
#include <pwd.h>

#include <mutex>
#include <thread>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

// An older answer is still used, while a fresh one is fetched.
constexpr auto kFreshFor = std::chrono::minutes(5);
constexpr unsigned kMostLookupsAtOnce = 64;
constexpr std::size_t kMostAnswersKept = 4096;

// Calls getpwuid_r or one of its kin, and returns what `take` makes of the record, if there is one.
template <class Key, class Row>
auto directory_row(int (*get)(Key, Row*, char*, std::size_t, Row**), std::type_identity_t<Key> key,
                   const auto& take) -> std::optional<decltype(take(Row{}))> {
  Row row{};
  Row* found = nullptr;
  std::vector<char> buffer(4096);
  while ((errno = get(key, &row, buffer.data(), buffer.size(), &found)) == ERANGE) {
    buffer.resize(buffer.size() * 4);
  }
  if (found != nullptr) return take(row);
  if (errno != 0 && errno != ENOENT && errno != ESRCH) throw_errno("cannot look up {}", key);
  return std::nullopt;
}

std::optional<std::uint32_t> numeric_id(const std::string& name) try {
  return static_cast<std::uint32_t>(parse_integer(name, 0, UINT32_MAX - 1));
} catch (const Error&) {
  return std::nullopt;
}

std::vector<std::string> group_names(const std::vector<gid_t>& gids) {
  std::vector<std::string> names;
  for (const gid_t gid : gids) {
    const auto name =
        directory_row(getgrgid_r, gid, [](const group& row) { return printable(row.gr_name); });
    if (name) names.push_back(*name);
    names.push_back(std::to_string(gid));
  }
  return names;
}

std::vector<gid_t> login_groups(const passwd& user) {
  std::vector<gid_t> gids(1);
  int count = 1;
  while (getgrouplist(user.pw_name, user.pw_gid, gids.data(), &count) < 0) gids.resize(count);
  gids.resize(count);
  return gids;
}

std::string name_of_user(UserId uid) {
  return directory_row(getpwuid_r, uid, [](const passwd& row) { return printable(row.pw_name); })
      .value_or(std::to_string(uid));
}

DirectoryEntry look_up_peer(const Peer& peer) {
  const UserId login = peer.login.value_or(peer.uid);
  return {peer.uid, name_of_user(peer.uid), group_names(peer.groups),
          login == peer.uid ? "" : name_of_user(login)};
}

}  // namespace

DirectoryEntry look_up_user(const std::string& name) {
  const auto take = [](const passwd& row) {
    return DirectoryEntry{row.pw_uid, printable(row.pw_name), group_names(login_groups(row))};
  };
  if (auto user = directory_row(getpwnam_r, name.c_str(), take)) return std::move(*user);
  const auto uid = numeric_id(name);
  if (!uid) return {.name = printable(name)};
  return directory_row(getpwuid_r, *uid, take).value_or(DirectoryEntry{uid, std::to_string(*uid)});
}

DirectoryEntry look_up_group(const std::string& name) {
  const auto gid =
      directory_row(getgrnam_r, name.c_str(), [](const group& row) { return row.gr_gid; });
  return {gid ? gid : numeric_id(name), printable(name)};
}

// How a thread that may outlive us hands in its answer.
struct SystemDirectory::Link {
  std::mutex mutex;
  SystemDirectory* owner = nullptr;
};

SystemDirectory::SystemDirectory(Loop& loop) : loop_(loop), link_(std::make_shared<Link>()) {
  link_->owner = this;
}

SystemDirectory::~SystemDirectory() {
  const std::scoped_lock lock(link_->mutex);
  link_->owner = nullptr;
}

void SystemDirectory::identify(const Peer& peer, Duration timeout, Then then) {
  std::string key = fmt::format("peer {} {}", peer.uid, peer.login.value_or(peer.uid));
  for (const gid_t gid : peer.groups) key += fmt::format(" {}", gid);
  ask(
      key, [peer] { return look_up_peer(peer); }, timeout, std::move(then));
}

void SystemDirectory::find_user(const std::string& name, Duration timeout, Then then) {
  ask(
      "user " + name, [name] { return look_up_user(name); }, timeout, std::move(then));
}

void SystemDirectory::find_group(const std::string& name, Duration timeout, Then then) {
  ask(
      "group " + name, [name] { return look_up_group(name); }, timeout, std::move(then));
}

void SystemDirectory::ask(const std::string& key, std::function<DirectoryEntry()> lookup,
                          Duration timeout, Then then) {
  if (lookups_.size() >= kMostAnswersKept) {
    std::erase_if(lookups_, [](const auto& kept) { return !kept.second.under_way; });
  }
  Lookup& known = lookups_[key];
  const Time now = kernel::now();
  // A name that nobody had may have been given since.
  if (known.answer && !known.answer->id) known.answer.reset();
  if (!known.under_way && (!known.answer || now - *known.asked > kFreshFor)) {
    start_lookup(key, std::move(lookup));
  }
  // The timeout is counted from when the lookup began, so one that hangs holds up only the first.
  if (known.answer || !known.under_way || *known.asked + timeout <= now) {
    return then(std::optional(known.answer));
  }
  const auto waiter = known.waiters.emplace(known.waiters.end(), loop_, std::move(then));
  waiter->deadline.at(*known.asked + timeout, [&known, waiter] {
    const Then late = std::move(waiter->then);
    known.waiters.erase(waiter);
    late(std::nullopt);
  });
}

void SystemDirectory::start_lookup(const std::string& key,
                                   std::function<DirectoryEntry()> lookup) try {
  if (under_way_ == kMostLookupsAtOnce) return;
  std::thread([link = link_, key, lookup = std::move(lookup)] {
    pthread_setname_np(pthread_self(), "names");
    std::optional<DirectoryEntry> found;
    std::string failure;
    try {
      found = lookup();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    const std::scoped_lock lock(link->mutex);
    SystemDirectory* names = link->owner;
    if (names == nullptr) return;
    if (!found) log::warning("{}", failure);
    names->loop_.post([names, key, found] { names->answer(key, found); });
  }).detach();
  ++under_way_;
  lookups_.at(key).under_way = true;
  lookups_.at(key).asked = kernel::now();
} catch (const std::system_error& error) {
  log::warning("cannot start a thread to look up a name: {}", error.what());
}

void SystemDirectory::answer(const std::string& key, const std::optional<DirectoryEntry>& found) {
  Lookup& known = lookups_.at(key);
  --under_way_;
  known.under_way = false;
  if (found) known.answer = found;
  // Through the loop, so that each is a task of its own.
  for (Waiter& waiter : std::exchange(known.waiters, {})) {
    loop_.post([then = std::move(waiter.then), found] { then(found); });
  }
}

}  // namespace psched::daemon
