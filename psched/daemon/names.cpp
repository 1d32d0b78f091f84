#include "psched/daemon/names.h"

#include <grp.h>
#include <pwd.h>

#include <mutex>
#include <thread>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/daemon/log.h"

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
    names.push_back(directory_row(getgrgid_r, gid, [](const group& row) {
                      return printable(row.gr_name);
                    }).value_or(std::to_string(gid)));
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

Named look_up_peer(const Peer& peer) {
  const auto name =
      directory_row(getpwuid_r, peer.uid, [](const passwd& row) { return printable(row.pw_name); });
  return {peer.uid, name.value_or(std::to_string(peer.uid)), group_names(peer.groups)};
}

}  // namespace

Named look_up_user(const std::string& name) {
  const auto take = [](const passwd& row) {
    return Named{row.pw_uid, printable(row.pw_name), group_names(login_groups(row))};
  };
  if (auto user = directory_row(getpwnam_r, name.c_str(), take)) return std::move(*user);
  const auto uid = numeric_id(name);
  if (!uid) return {.name = printable(name)};
  return directory_row(getpwuid_r, *uid, take).value_or(Named{uid, std::to_string(*uid)});
}

Named look_up_group(const std::string& name) {
  const auto gid =
      directory_row(getgrnam_r, name.c_str(), [](const group& row) { return row.gr_gid; });
  return {gid ? gid : numeric_id(name), printable(name)};
}

// How a thread that may outlive us hands in its answer.
struct Names::Mailbox {
  std::mutex mutex;
  Names* owner = nullptr;
};

Names::Names(Loop& loop) : loop_(loop), mailbox_(std::make_shared<Mailbox>()) {
  mailbox_->owner = this;
}

Names::~Names() {
  const std::scoped_lock lock(mailbox_->mutex);
  mailbox_->owner = nullptr;
}

void Names::identify(const Peer& peer, Duration patience, Then then) {
  std::string key = fmt::format("peer {}", peer.uid);
  for (const gid_t gid : peer.groups) key += fmt::format(" {}", gid);
  ask(
      key, [peer] { return look_up_peer(peer); }, patience, std::move(then));
}

void Names::find_user(const std::string& name, Duration patience, Then then) {
  ask(
      "user " + name, [name] { return look_up_user(name); }, patience, std::move(then));
}

void Names::find_group(const std::string& name, Duration patience, Then then) {
  ask(
      "group " + name, [name] { return look_up_group(name); }, patience, std::move(then));
}

void Names::ask(const std::string& key, std::function<Named()> lookup, Duration patience,
                Then then) {
  if (questions_.size() >= kMostAnswersKept) {
    std::erase_if(questions_, [](const auto& kept) { return !kept.second.under_way; });
  }
  Question& question = questions_[key];
  const Time now = kernel::now();
  // A name that nobody had may have been given since.
  if (question.answer && !question.answer->id) question.answer.reset();
  if (!question.under_way && (!question.answer || now - *question.asked > kFreshFor)) {
    start_lookup(key, std::move(lookup));
  }
  // Patience is counted from when the lookup began, so one that hangs holds up only the first.
  if (question.answer || !question.under_way || *question.asked + patience <= now) {
    return then(std::optional(question.answer));
  }
  const auto waiter = question.waiters.emplace(question.waiters.end(), loop_, std::move(then));
  waiter->deadline.at(*question.asked + patience, [&question, waiter] {
    const Then late = std::move(waiter->then);
    question.waiters.erase(waiter);
    late(std::nullopt);
  });
}

void Names::start_lookup(const std::string& key, std::function<Named()> lookup) try {
  if (under_way_ == kMostLookupsAtOnce) return;
  std::thread([mailbox = mailbox_, key, lookup = std::move(lookup)] {
    pthread_setname_np(pthread_self(), "names");
    std::optional<Named> found;
    std::string failure;
    try {
      found = lookup();
    } catch (const std::exception& error) {
      failure = error.what();
    }
    const std::scoped_lock lock(mailbox->mutex);
    Names* names = mailbox->owner;
    if (names == nullptr) return;
    if (!found) log::warning("{}", failure);
    names->loop_.post([names, key, found] { names->answer(key, found); });
  }).detach();
  ++under_way_;
  questions_.at(key).under_way = true;
  questions_.at(key).asked = kernel::now();
} catch (const std::system_error& error) {
  log::warning("cannot start a thread to look up a name: {}", error.what());
}

void Names::answer(const std::string& key, const std::optional<Named>& found) {
  Question& question = questions_.at(key);
  --under_way_;
  question.under_way = false;
  if (found) question.answer = found;
  // Through the loop, so that each is a task of its own.
  for (Waiter& waiter : std::exchange(question.waiters, {})) {
    loop_.post([then = std::move(waiter.then), found] { then(found); });
  }
}

}  // namespace psched::daemon
