#include "gang/topology/site.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "gang/api/deadline.h"

namespace psched::gang {
namespace {

// Without /Place/ReserveMb the system keeps this part of the memory, up to the cap.
constexpr Bytes kReserveDivisor = 32;
constexpr Bytes kReserveCap = 4 * kGiB;

void check_swap(const Machine& machine, double factor, const std::string& path) {
  if (factor <= 1 || machine.swap() > 0) return;
  throw Error(
      "{} {} needs swap to page waiting gangs out to, and this machine has none; add swap, or "
      "leave it at 1",
      path, factor);
}

}  // namespace

bool Partition::admits(const Posting& posting) const {
  return trim(users).empty() || std::ranges::any_of(split(users, ','), [&](std::string_view entry) {
           entry = trim(entry);
           if (entry.starts_with('@'))
             return std::ranges::count(posting.groups, entry.substr(1)) > 0;
           return entry == posting.user || entry == std::to_string(posting.uid);
         });
}

Site::Site(const Machine& machine, const Settings& settings) : machine_(machine) {
  for (const Machine::Node& node : machine.nodes()) attributes_[node.nid] = {};
  configure(settings);
}

void Site::configure(const Settings& settings) {
  check_swap(machine_, settings.memory_oversubscription, "/Gang/MemoryOversubscription");
  const Bytes memory = std::reduce(machine_.memory().begin(), machine_.memory().end());
  if (settings.reserve_mb > 0 && settings.reserve_mb * kMiB >= memory) {
    throw Error("/Place/ReserveMb {} leaves nothing of the machine's {}; lower it",
                settings.reserve_mb, describe_size(memory));
  }
  partitions_ = cut_partitions(settings);
  settings_ = settings;
  system_memory_ = settings.reserve_mb > 0 ? settings.reserve_mb * kMiB
                                           : std::min(memory / kReserveDivisor, kReserveCap);
  partition_of_.resize(machine_.cpu_limit());
  for (unsigned index = 0; index < partitions_.size(); ++index) {
    for (const Cpu cpu : partitions_[index].cpus) partition_of_[cpu] = index;
  }
  summarize();
}

std::vector<Partition> Site::cut_partitions(const Settings& settings) const {
  Partition rest{.nodes = machine_.nids(),
                 .slice = settings.slice(),
                 .tunes_slice = !settings.slice_ms && !settings.strict_turns,
                 .cpu_factor = static_cast<unsigned>(settings.cpu_oversubscription.value_or(
                     settings.strict_turns ? Settings::kUsualCpuFactor : Partition::kNoLimit)),
                 .memory_factor = settings.memory_oversubscription};
  std::vector<Partition> partitions;
  for (const auto& [name, own] : settings.partitions) {
    if (const NodeSet unknown = own.nodes - machine_.nids(); !unknown.empty()) {
      throw Error("partition {} names node {}, but this machine has {}", name,
                  excerpt(format_ids(unknown)), format_ids(machine_.nids()));
    }
    if (const NodeSet taken = own.nodes - rest.nodes; !taken.empty()) {
      throw Error("node {} would be in partition {} and in another; take it out of one first",
                  format_ids(taken), name);
    }
    check_swap(machine_, own.memory_oversubscription,
               fmt::format("/Partition/{}/MemoryOversubscription", name));
    rest.nodes -= own.nodes;
    Partition& partition = partitions.emplace_back(rest);
    partition.name = name;
    partition.nodes = own.nodes;
    partition.users = own.users;
    if (own.slice_ms > 0) partition.slice = std::chrono::milliseconds(own.slice_ms);
    partition.tunes_slice &= own.slice_ms == 0;
    if (own.cpu_oversubscription > 0) partition.cpu_factor = own.cpu_oversubscription;
    if (own.memory_oversubscription > 0) partition.memory_factor = own.memory_oversubscription;
  }
  partitions.push_back(rest);
  for (Partition& partition : partitions) partition.cpus = machine_.cpus_of(partition.nodes);
  std::erase_if(partitions, [](const Partition& partition) { return partition.cpus.empty(); });
  return partitions;
}

void Site::summarize() {
  const std::vector<Bytes>& pools = machine_.memory();
  summary_ = {.cells = machine_.cells(),
              .memory = {pools, std::reduce(pools.begin(), pools.end()) - system_memory_},
              .ssps_per_msp = static_cast<unsigned>(settings_.ssps_per_msp),
              .strict_nodes = settings_.strict_nodes,
              .provisional = settings_.provisional_mb_per_cpu * kMiB};
  // A guess must not be what fills a small machine: with every slot taken it leaves half free.
  std::vector<Bytes> slots(pools.size());
  for (const Cpu cpu : machine_.cpus()) {
    slots[machine_.cell_of(cpu).pool] += partition_of(cpu).planned_factor();
  }
  Bytes& guess = summary_.provisional;
  guess = std::min(guess, summary_.memory.total / (2 * std::reduce(slots.begin(), slots.end())));
  for (NumaId pool = 0; pool < pools.size(); ++pool) {
    if (slots[pool] > 0) guess = std::min(guess, pools[pool] / (2 * slots[pool]));
  }
}

const NodeAttributes& Site::attributes(Nid nid) const {
  return attributes_.at(machine_.node(nid).nid);
}

void Site::set_attributes(Nid nid, const NodeAttributes& attributes) {
  const CpuSet& cpus = machine_.node(nid).cpus;
  const auto mark = [&](CpuSet& set, bool member) { member ? set |= cpus : set -= cpus; };
  mark(drained_, attributes.state != NodeState::up);
  mark(batch_only_, attributes.role == NodeRole::batch);
  mark(interactive_only_, attributes.role == NodeRole::interactive);
  for (auto& [label, nodes] : labels_) nodes.erase(nid);
  for (const std::string& label : attributes.labels) {
    if (!label.empty()) labels_[label].insert(nid);
  }
  std::erase_if(labels_, [](const auto& entry) { return entry.second.empty(); });
  attributes_[nid] = attributes;
}

NodeSet Site::labelled(const std::vector<std::string>& labels) const {
  NodeSet nodes = machine_.nids();
  for (const std::string& label : labels) {
    const auto found = labels_.find(label);
    nodes &= found == labels_.end() ? NodeSet{} : found->second;
  }
  return nodes;
}

CpuSet Site::available_to(bool batch, std::optional<UserId> uid) const {
  CpuSet cpus = machine_.cpus() - drained_ - (batch ? interactive_only_ : batch_only_);
  for (const auto& [id, booking] : bookings_) {
    if (booking.active && booking.uid != uid) cpus -= booking.cpus;
  }
  return cpus;
}

void Site::book(ResId id, UserId uid, const NodeSet& nodes, Time start, Time end) {
  if (nodes.empty()) throw Error("a booking needs at least one node");
  if (end <= start) throw Error("a booking must end after it starts");
  CpuSet cpus;
  for (const Nid nid : nodes) cpus |= machine_.node(nid).cpus;
  for (const auto& [other_id, other] : bookings_) {
    if (other.nodes.intersects(nodes) && other.start < end && start < other.end) {
      throw Error("booking {} has node {} for some of that time; choose other nodes or times",
                  other_id, format_ids(other.nodes & nodes));
    }
  }
  bookings_[id] = {uid, nodes, cpus, start, end};
}

bool Site::booked_against(UserId uid, const CpuSet& cpus) const {
  return std::ranges::any_of(bookings_, [&](const auto& entry) {
    const Booked& booking = entry.second;
    return booking.active && booking.uid != uid && booking.cpus.intersects(cpus);
  });
}

CpuSet Site::booked_before(UserId uid, Time now, Time end) const {
  CpuSet cpus;
  for (const auto& [id, booking] : bookings_) {
    if (booking.uid != uid && booking.start < end && now < booking.end) cpus |= booking.cpus;
  }
  return cpus;
}

bool Site::advance(Time now) {
  bool changed = false;
  for (auto& [id, booking] : bookings_) {
    const bool active = booking.start <= now && now < booking.end;
    changed |= std::exchange(booking.active, active) != active;
  }
  return changed;
}

std::optional<Time> Site::next_change(Time now) const {
  std::optional<Time> next;
  for (const auto& [id, booking] : bookings_) {
    if (booking.end > now) bring_forward(next, booking.start > now ? booking.start : booking.end);
  }
  return next;
}

}  // namespace psched::gang
