#include "psched/commands/psview/metrics.h"

#include <functional>
#include <map>

#include "kernel_iface/clock.h"
#include "psched/commands/common/gpu_table.h"
#include "psched/commands/common/snapshot_queries.h"

namespace psched::commands {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

class Exposition {
 public:
  // Begins a family. As Prometheus names them, it is a counter if it ends in "_total".
  Exposition& family(std::string_view name, std::string_view help) {
    name_ = fmt::format("psched_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }
  void sample(auto value, const std::string& labels = "") {
    text_ += fmt::format("{}{} {}\n", name_, labels.empty() ? "" : "{" + labels + "}", value);
  }
  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

void expose_daemon(Exposition& out, const gang::Snapshot& snapshot) {
  const gang::Counters& counters = snapshot.counters;
  out.family("info", "The daemon's release and back end.")
      .sample(1, label("version", snapshot.version) + "," + label("backend", snapshot.backend));
  out.family("start_time_seconds", "When the daemon started, since 1970.")
      .sample(snapshot.wall_time(snapshot.up_since).time_since_epoch() / std::chrono::seconds(1));
  out.family("slice_seconds", "The length of a time slice.").sample(to_seconds(snapshot.slice));
  out.family("parties", "Parties that take turns.").sample(snapshot.parties.size());
  out.family("reservations", "Batch jobs' reservations.").sample(snapshot.reservations.size());
  out.family("advance_reservations", "Advance reservations.").sample(snapshot.bookings.size());
  out.family("placed_total", "Applications that were launched.").sample(counters.placed);
  out.family("exited_total", "Applications that have ended.").sample(counters.exited);
  out.family("migrations_total", "Moves of running applications.").sample(counters.migrations);
  out.family("switches_total", "Switches between parties.").sample(counters.switches);
  out.family("missed_freezes_total", "Freezes that missed their deadline.")
      .sample(counters.missed_freezes);
  out.family("switch_median_seconds", "The median of the recent switches.")
      .sample(to_seconds(counters.switch_median));
  out.family("slow_switch_seconds", "The 99th percentile of the recent switches.")
      .sample(to_seconds(counters.switch_p99));
}

// Apids are never reused, so they would make a new series for each application.
void expose_applications(Exposition& out, const gang::Snapshot& snapshot) {
  std::map<std::string_view, unsigned> by_state;
  for (const std::string_view state : names_of(gang::AppState{})) by_state[state] = 0;
  for (const auto* list : {&snapshot.posted, &snapshot.launched}) {
    for (const gang::AppStatus& app : *list) ++by_state[name_of(app.state)];
  }
  out.family("applications", "Applications in each state.");
  for (const auto& [state, count] : by_state) out.sample(count, label("state", state));

  std::map<std::string_view, unsigned> cpus;
  for (const gang::AppStatus& app : snapshot.launched) {
    cpus[app.user] += gang::cpus_of(app.places).size();
  }
  out.family("user_placed_cpus", "CPUs of a user's launched applications, summed.");
  for (const auto& [user, count] : cpus) out.sample(count, label("user", user));
}

void expose_shares(Exposition& out, const gang::Snapshot& snapshot) {
  using gang::UserStatus;
  const auto each = [&](std::string_view name, std::string_view help, auto value_of) {
    out.family(name, help);
    for (const UserStatus& user : snapshot.users) {
      out.sample(std::invoke(value_of, user), label("user", user.user));
    }
  };
  each("user_cpu_seconds_total", "CPU time of a user's applications.", &UserStatus::cpu_seconds);
  each("user_outside_cpu_seconds_total", "CPU time of a user's processes outside psched.",
       &UserStatus::outside_seconds);
  each("user_weight", "A user's weight.", &UserStatus::weight);
  each("user_share_ratio", "The part of the machine that a user is due now.",
       [](const UserStatus& user) { return user.share.value_or(0); });
  each("user_past_use_seconds", "A user's CPU time, faded by the half-life.",
       &UserStatus::past_use_seconds);
}

void expose_users_applications(Exposition& out, const gang::Snapshot& snapshot) {
  struct Holdings {
    std::map<std::string_view, unsigned> by_state;
    Bytes resident = 0;
  };
  std::map<std::string_view, Holdings> users;
  for (const gang::UserStatus& user : snapshot.users) users.try_emplace(user.user);
  for (const auto* list : {&snapshot.posted, &snapshot.launched}) {
    for (const gang::AppStatus& app : *list) {
      ++users[app.user].by_state[name_of(app.state)];
      users[app.user].resident += app.resident;
    }
  }
  out.family("user_applications", "A user's applications in each state.");
  for (auto& [user, held] : users) {
    for (const std::string_view state : names_of(gang::AppState{})) {
      out.sample(held.by_state[state], label("user", user) + "," + label("state", state));
    }
  }
  out.family("user_resident_bytes", "Resident memory of a user's applications.");
  for (const auto& [user, held] : users) out.sample(held.resident, label("user", user));
}

void expose_tasks(Exposition& out, const Jobs& jobs) {
  if (jobs.empty()) return;
  std::map<std::string_view, std::map<protocol::TaskState, std::uint64_t>> users;
  for (const protocol::JobStatus& job : jobs) {
    for (const auto& [state, count] : job.counts) users[job.user][state] += count;
  }
  out.family("user_tasks", "The tasks of a user's detached jobs that wait or run.");
  for (auto& [user, counts] : users) {
    for (const auto state : {protocol::TaskState::waiting, protocol::TaskState::running}) {
      out.sample(counts[state], label("user", user) + "," + label("state", name_of(state)));
    }
  }
}

void expose_nodes(Exposition& out, const gang::Snapshot& snapshot) {
  using gang::NodeStatus;
  const std::map<Nid, NodeUse> use = node_use(snapshot);
  const auto each = [&](std::string_view name, std::string_view help, auto value_of) {
    out.family(name, help);
    for (const NodeStatus& node : snapshot.nodes) {
      out.sample(std::invoke(value_of, node), label("nid", std::to_string(node.nid)));
    }
  };
  each("node_up", "1 if the node takes applications.",
       [](const NodeStatus& node) { return node.attributes.state == gang::NodeState::up ? 1 : 0; });
  each("node_cpus", "The node's CPUs.", [](const NodeStatus& node) { return node.cpus.size(); });
  each("node_placed_cpus", "CPUs that have at least one application.",
       [&](const NodeStatus& node) { return use.at(node.nid).cpus.size(); });
  each("node_memory_bytes", "The node's memory.", &NodeStatus::memory);
  each("node_memory_charged_bytes", "Memory charged to applications.", &NodeStatus::memory_charged);
  each("node_memory_reserved_bytes", "Memory of unclaimed reservations.",
       &NodeStatus::memory_reserved);
  each("node_outside_load_ratio", "The share of the CPUs that processes outside psched take.",
       outside_load_of);
}

void expose_gpus(Exposition& out, const gang::Snapshot& snapshot, Time now) {
  using gang::GpuStatus;
  if (snapshot.gpus.empty()) return;
  // What is unknown has no sample.
  const auto each = [&](std::string_view name, std::string_view help, auto value_of) {
    out.family(name, help);
    for (const GpuStatus& gpu : snapshot.gpus) {
      if (const std::optional value = std::invoke(value_of, gpu))
        out.sample(*value, label("gpu", std::to_string(gpu.index)) + "," + label("uuid", gpu.uuid));
    }
  };
  each("gpu_up", "1 unless the GPU is drained, or its driver does not answer.",
       [](const GpuStatus& gpu) {
         return gpu.drain || gpu.state == gang::GpuState::unseen ? 0 : 1;
       });
  each("gpu_holders", "Applications that have the GPU, or a part of it.",
       [](const GpuStatus& gpu) { return gpu.holders.size(); });
  each("gpu_outside_processes", "Processes that compute on the GPU outside psched.",
       [](const GpuStatus& gpu) { return gpu.outsiders.size(); });
  each("gpu_memory_bytes", "The GPU's memory.", &GpuStatus::memory);
  each("gpu_memory_used_bytes", "The GPU's memory in use.", &GpuStatus::memory_used);
  each("gpu_busy_ratio", "The part of the time in which the GPU computes.",
       [](const GpuStatus& gpu) {
         return gpu.percent_busy ? std::optional(*gpu.percent_busy / 100.0) : std::nullopt;
       });
  each("gpu_idle_seconds", "For how long the GPU has been held and not used.",
       [now](const GpuStatus& gpu) { return to_seconds(now - idle_since(gpu).value_or(now)); });
  out.family("user_gpu_seconds_total", "Time for which a user's applications have held GPUs.");
  for (const gang::UserStatus& user : snapshot.users)
    out.sample(user.gpu_seconds, label("user", user.user));
}

Exposition headed_by_up(int up) {
  Exposition out;
  out.family("up", "1 if the daemon is running.").sample(up);
  return out;
}

}  // namespace

std::string metrics_text(const gang::Snapshot& snapshot, const Jobs& jobs) {
  Exposition out = headed_by_up(1);
  expose_daemon(out, snapshot);
  expose_applications(out, snapshot);
  expose_shares(out, snapshot);
  expose_users_applications(out, snapshot);
  expose_tasks(out, jobs);
  expose_nodes(out, snapshot);
  expose_gpus(out, snapshot, kernel::now());
  return out.text();
}

std::string metrics_without_daemon() { return headed_by_up(0).text(); }

}  // namespace psched::commands
