#include "psched/launch/mpi/pmi_server.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "config/text.h"

namespace psched::launch {
namespace {

// MPICH crashes if it is offered longer values.
constexpr std::size_t kMaxValue = 1024;
constexpr std::size_t kMaxLine = 4 * kMaxValue;

// A line is "cmd=NAME key=value ...". A field called `value` comes last, and may hold blanks.
std::string_view pmi_field(std::string_view line, std::string_view key) {
  for (const std::string_view word : split_blanks(line)) {
    if (!word.starts_with(key) || word.substr(key.size(), 1) != "=") continue;
    const std::string_view value = word.substr(key.size() + 1);
    return key == "value" ? line.substr(value.data() - line.data()) : value;
  }
  return "";
}

}  // namespace

PmiServer::PmiServer(std::string name, std::vector<unsigned> appnums)
    : name_(std::move(name)), appnums_(std::move(appnums)), unread_(appnums_.size()) {
  // All ranks are on one host, so they can share memory.
  values_["PMI_process_mapping"] = fmt::format("(vector,(0,1,{}))", appnums_.size());
}

PmiServer::Actions PmiServer::receive(unsigned rank, std::string_view bytes) {
  Actions actions;
  std::string& unread = unread_.at(rank);
  unread += bytes;
  for (std::size_t end = 0; (end = unread.find('\n')) != std::string::npos;) {
    handle(rank, std::string_view(unread).substr(0, end), actions);
    unread.erase(0, end + 1);
  }
  if (unread.size() > kMaxLine) unread.clear();
  return actions;
}

void PmiServer::handle(unsigned rank, std::string_view line, Actions& actions) {
  const std::string_view command = pmi_field(line, "cmd");
  if (command == "init") actions.events.push_back({MpiEvent::initialized, rank});
  if (command == "finalize") actions.events.push_back({MpiEvent::finalized, rank});

  if (command == "abort") {
    const std::string_view digits = pmi_field(line, "exitcode");
    int code = 1;
    std::from_chars(digits.begin(), digits.end(), code);
    actions.events.push_back({MpiEvent::aborted, rank, code});
  } else if (command == "barrier_in") {
    in_barrier_.push_back(rank);
    if (in_barrier_.size() < appnums_.size()) return;
    for (const unsigned waiter : std::exchange(in_barrier_, {})) {
      actions.replies.push_back({waiter, "cmd=barrier_out\n"});
    }
  } else if (line == "endcmd") {
    // It closes the one request that has many lines.
    actions.replies.push_back({rank, "cmd=spawn_result rc=-1 msg=not_supported\n"});
  } else if (!command.empty()) {
    actions.replies.push_back({rank, fmt::format("cmd={}\n", answer(rank, command, line))});
  }
}

std::string PmiServer::answer(unsigned rank, std::string_view command, std::string_view line) {
  if (command == "init") {
    return fmt::format("response_to_init pmi_version=1 pmi_subversion=1 rc={}",
                       pmi_field(line, "pmi_version") == "1" ? 0 : -1);
  }
  if (command == "initack") {
    // From a rank that has come through PMI_PORT, and has no variables to tell it these.
    return fmt::format("initack\ncmd=set size={}\ncmd=set rank={}\ncmd=set debug=0",
                       appnums_.size(), rank);
  }
  if (command == "get_maxes") {
    return fmt::format("maxes kvsname_max=256 keylen_max=64 vallen_max={}", kMaxValue);
  }
  if (command == "get_appnum") return fmt::format("appnum appnum={}", appnums_[rank]);
  if (command == "get_universe_size") return fmt::format("universe_size size={}", appnums_.size());
  if (command == "get_my_kvsname") return "my_kvsname kvsname=" + name_;
  if (command == "finalize") return "finalize_ack";
  if (command == "put") {
    values_[std::string(pmi_field(line, "key"))] = pmi_field(line, "value");
    return "put_result rc=0 msg=success";
  }
  if (command == "get") {
    const auto found = values_.find(pmi_field(line, "key"));
    if (found == values_.end()) return "get_result rc=-1 msg=key_not_found value=unknown";
    return "get_result rc=0 msg=success value=" + found->second;
  }

  const std::string service(pmi_field(line, "service"));
  const auto result = [](std::string_view name, bool done) {
    return fmt::format("{}_result info=ok {}", name, done ? "rc=0 msg=success" : "rc=1 msg=failed");
  };
  if (command == "publish_name") {
    return result("publish", ports_.emplace(service, pmi_field(line, "port")).second);
  }
  if (command == "unpublish_name") return result("unpublish", ports_.erase(service) > 0);
  if (command == "lookup_name") {
    const auto found = ports_.find(service);
    if (found == ports_.end()) return result("lookup", false);
    return result("lookup", true) + " port=" + found->second;
  }
  return fmt::format("{}_result rc=-1 msg=not_supported", command);
}

}  // namespace psched::launch
