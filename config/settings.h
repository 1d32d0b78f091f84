// The value of every parameter, typed. parameters.cpp gives each its path, range and help.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "config/fields.h"
#include "config/id_set.h"
#include "config/units.h"

namespace psched {

PSCHED_ENUM(Strategy, utilize, balance, compact);
PSCHED_ENUM(NodeType, numa, host, package, l3, core);
PSCHED_ENUM(BackendKind, cgroup2, cgroup1, signals);
PSCHED_ENUM(LogLevel, debug, info, warning, error);

struct PartitionSettings {
  NodeSet nodes;
  // Zero takes the value under /Gang.
  int slice_ms = 0;
  int cpu_oversubscription = 0;
  double memory_oversubscription = 0;
  // Names of users, and of groups after '@', with commas between. Empty admits everyone.
  std::string users;

  bool operator==(const PartitionSettings&) const = default;
};

struct Settings {
  // What these three read as while they are unset, and what holds where a number is needed.
  static constexpr int kUsualSliceMs = 200;
  static constexpr int kUsualCpuFactor = 4;
  static constexpr int kUsualOvertakes = 4;

  // /Gang
  std::optional<int> slice_ms;              // Unset, it tunes itself.
  std::optional<int> cpu_oversubscription;  // Unset, only memory limits what is launched.
  bool strict_turns = false;
  int young_seconds = 60;
  Duration half_life = std::chrono::days(1);  // Zero remembers nothing.
  double memory_oversubscription = 1.0;
  int freeze_deadline_ms = 20;
  bool run_beside_sleepers = true;
  int kill_grace_seconds = 5;
  int slurm_kill_grace_seconds = 30;
  int resize_seconds = 5;
  std::optional<int> overtakes;  // Unset, more may follow for a while; see overtaking.h.

  // /Place
  Strategy strategy = Strategy::utilize;
  bool strict_nodes = false;
  int provisional_mb_per_cpu = 64;
  int reserve_mb = 0;

  // /Migrate
  bool migrate_enabled = true;

  // /Checkpoint
  std::string criu = "/usr/sbin/criu";
  std::string checkpoint_directory;
  int checkpoint_mb_per_user = 65536;
  bool checkpoint_to_preempt = false;

  // /Gpu
  bool gpu_confine = true;
  Duration gpu_idle_warning{};  // Zero is never, here and below.
  Duration gpu_idle_limit{};
  bool gpu_park_all = false;

  // /Outside
  bool outside_control = false;
  std::string outside_cgroup = "/user.slice";
  // /Machine
  NodeType node_type = NodeType::numa;
  CpuSet cpus;
  int ssps_per_msp = 4;
  int gasids = 16;

  // /Kernel
  std::optional<BackendKind> backend;  // None is `auto`.
  std::string cgroup_root;
  int watchdog_seconds = 10;

  // /Global
  int use_queue_limits = 0;
  std::string limits_file;
  std::string admin_group;
  int connections_per_user = 16384;
  int posted_per_user = 10000;
  int history_days = 365;
  int idle_seconds = 120;
  LogLevel log_level = LogLevel::info;

  // /Partition/NAME
  std::map<std::string, PartitionSettings> partitions;

  // The length that is set, or else the one that holds wherever none is tuned.
  Duration slice() const { return std::chrono::milliseconds(slice_ms.value_or(kUsualSliceMs)); }
  Duration young() const { return std::chrono::seconds(young_seconds); }
  // Work that takes less of the whole machine than this is short.
  Duration short_work() const { return young() * 5 / 2; }
  bool operator==(const Settings&) const = default;
};

}  // namespace psched
