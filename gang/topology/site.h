// What administrators have decided about the machine: parameters, partitions, node attributes and
// bookings. It also has the GPUs, which they and the driver may take away.
#pragma once

#include <climits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/request.h"
#include "gang/api/snapshot.h"
#include "gang/topology/gpu_table.h"
#include "gang/topology/machine.h"

namespace psched::gang {

struct Partition {
  static constexpr unsigned kNoLimit = INT_MAX;

  std::string name;  // Empty for the nodes that are in no named one.
  NodeSet nodes;
  CpuSet cpus;
  Duration slice{};
  bool tunes_slice = false;  // `slice` holds only until a switch has been measured.
  // Its oversubscription factors.
  unsigned cpu_factor = 1;
  double memory_factor = 1;
  std::string users;

  bool has_factor() const { return cpu_factor != kNoLimit; }
  // How many applications to a CPU a batch system should plan for.
  unsigned planned_factor() const { return has_factor() ? cpu_factor : Settings::kUsualCpuFactor; }
  bool admits(const Posting& posting) const;
};

class Site {
 public:
  struct Booked {
    UserId uid = 0;
    NodeSet nodes;
    CpuSet cpus;
    Time start;
    Time end;
    bool active = false;
  };

  Site(const Machine& machine, const Settings& settings);
  // Throws, and changes nothing, if the settings do not suit the machine.
  void configure(const Settings& settings);

  const Settings& settings() const { return settings_; }
  const MachineSummary& summary() const { return summary_; }
  // Those with CPUs: the named ones, then the rest of the machine.
  const std::vector<Partition>& partitions() const { return partitions_; }
  unsigned partition_index(Cpu cpu) const { return partition_of_[cpu]; }
  const Partition& partition_of(Cpu cpu) const { return partitions_[partition_of_[cpu]]; }
  // The memory that is kept for the system.
  Bytes system_memory() const { return system_memory_; }

  const NodeAttributes& attributes(Nid nid) const;
  void set_attributes(Nid nid, const NodeAttributes& attributes);
  const std::map<std::string, NodeSet>& labels() const { return labels_; }
  // The nodes that have all of them.
  NodeSet labelled(const std::vector<std::string>& labels) const;
  const CpuSet& drained() const { return drained_; }
  // CPUs whose node is up and has a role that suits, less those booked for another user.
  CpuSet available_to(bool batch, std::optional<UserId> uid) const;

  const GpuTable& gpus() const { return gpus_; }
  GpuTable& gpus() { return gpus_; }

  void book(ResId id, UserId uid, const NodeSet& nodes, Time start, Time end);
  bool cancel(ResId id) { return bookings_.erase(id) > 0; }
  const std::map<ResId, Booked>& bookings() const { return bookings_; }
  // Whether a user other than `uid` has some of these CPUs booked now.
  bool booked_against(UserId uid, const CpuSet& cpus) const;
  // The CPUs that other users than `uid` have booked from some time before `end`.
  CpuSet booked_before(UserId uid, Time now, Time end) const;
  // Starts and ends bookings; true if any did.
  bool advance(Time now);
  std::optional<Time> next_change(Time now) const;

 private:
  std::vector<Partition> cut_partitions(const Settings& settings) const;
  void summarize();

  const Machine& machine_;
  Settings settings_;
  MachineSummary summary_;
  Bytes system_memory_ = 0;
  std::vector<Partition> partitions_;
  std::vector<unsigned> partition_of_;
  std::map<Nid, NodeAttributes> attributes_;
  std::map<std::string, NodeSet> labels_;
  CpuSet drained_;
  CpuSet batch_only_;
  CpuSet interactive_only_;
  std::map<ResId, Booked> bookings_;
  GpuTable gpus_;
};

}  // namespace psched::gang
