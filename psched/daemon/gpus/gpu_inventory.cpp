#include "psched/daemon/gpus/gpu_inventory.h"

#include <algorithm>
#include <span>
#include <utility>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

const gang::GpuId& uuid_of(const GpuInventory::Entry& entry) { return entry.device.gpu.uuid; }

void add_once(std::vector<kernel::DeviceRange>& ranges, const kernel::DeviceRange& range) {
  if (std::ranges::count(ranges, range) == 0) ranges.push_back(range);
}

}  // namespace

GpuInventory::GpuInventory(Dependencies dependencies) : deps_(dependencies) {
  deps_.apps.on_removal([this](Apid apid) {
    if (clearing_.erase(apid) > 0) update_scheduler();
  });
}

const GpuInventory::Entry& GpuInventory::entry_of(const gang::GpuId& id) const {
  const auto found = std::ranges::find(entries_, id, uuid_of);
  if (found == entries_.end()) throw Error("there is no GPU {}; psview shows them", excerpt(id));
  return *found;
}

const gang::Drain* GpuInventory::drain_of(const Entry& entry) const {
  const auto& drains = deps_.saved.get().gpu_drains;
  const auto found = drains.find(uuid_of(entry));
  return found == drains.end() ? nullptr : &found->second;
}

gang::GpuState GpuInventory::state_of(const Entry& entry) const {
  using enum gang::GpuState;
  if (drain_of(entry) != nullptr) return drained;
  if (is_silent_) return unseen;
  if (!entry.outsiders.empty()) return outside;
  const auto is_it = [&](const auto& held) { return held.second == uuid_of(entry); };
  return std::ranges::any_of(clearing_, is_it) ? clearing : up;
}

bool GpuInventory::knows_every_node() const {
  return std::ranges::none_of(entries_,
                              [](const Entry& each) { return each.device.nodes.empty(); });
}

std::vector<std::string> GpuInventory::caveats() const {
  std::vector<std::string> sentences;
  if (is_silent_) sentences.emplace_back("The GPUs' driver does not answer, so none is given out.");
  if (!problem_.empty())
    sentences.push_back(fmt::format("NVIDIA's driver does not work: {}.", problem_));
  if (entries_.empty()) return sentences;
  std::string_view cause;
  if (!knows_every_node()) cause = "their driver does not name their devices";
  if (!deps_.kernel.filters_devices()) cause = "that takes a root daemon with cgroups";
  if (!deps_.settings.gpu_confine) cause = "/Gpu/Confine is off";
  if (!cause.empty()) {
    sentences.push_back(fmt::format(
        "GPUs are assigned through CUDA_VISIBLE_DEVICES, and nothing enforces that: {}.", cause));
  }
  if (!is_silent_ && std::ranges::any_of(entries_, [this](const Entry& each) {
        return !each.reading.processes && drain_of(each) == nullptr;
      })) {
    sentences.emplace_back("The driver does not list a GPU's processes, so outsiders go unseen.");
  }
  return sentences;
}

void GpuInventory::take(const protocol::GpuSurvey* survey) {
  if (std::exchange(is_silent_, survey == nullptr) != is_silent_) {
    if (is_silent_) log::warning("the GPUs' driver does not answer");
    deps_.changes.note();
  }
  if (survey != nullptr && std::exchange(problem_, survey->problem) != problem_) {
    if (!problem_.empty()) log::warning("NVIDIA's driver does not work: {}", problem_);
    deps_.changes.note();
  }
  if (survey != nullptr && survey->devices) take_devices(*survey->devices);
  // Jobs must outlast a driver that is late at a boot, or half upgraded.
  is_known_ = !entries_.empty() || (survey != nullptr && problem_.empty());
  if (survey == nullptr) return;
  for (Entry& entry : entries_) {
    const auto found =
        std::ranges::find(survey->readings, uuid_of(entry), &protocol::GpuReading::uuid);
    protocol::GpuReading reading{.fault = "the driver no longer lists it"};
    if (found != survey->readings.end()) {
      reading = *found;
    } else if (!problem_.empty()) {
      is_silent_ = true;
      continue;
    }
    if (!reading.fault.empty()) drain_for_fault(entry, reading.fault);
    if (std::exchange(entry.reading, reading) != reading) deps_.changes.note();
  }
}

void GpuInventory::take_devices(const std::vector<protocol::GpuDevice>& devices) {
  for (const protocol::GpuDevice& device : devices) {
    const auto known = std::ranges::find(entries_, device.gpu.uuid, uuid_of);
    (known == entries_.end() ? entries_.emplace_back() : *known).device = device;
  }
}

void GpuInventory::drain_for_fault(const Entry& entry, const std::string& fault) {
  if (drain_of(entry) != nullptr) return;
  const std::string text = fmt::format("GPU {} is drained: {}", &entry - entries_.data(), fault);
  log::warning("{} ({})", text, uuid_of(entry));
  deps_.saved.gpu_drains()[uuid_of(entry)] = {"psched", fault, deps_.loop.wall_now()};
  deps_.saved.save();
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (app.record.has_gpu(uuid_of(entry)))
      app.tell(protocol::Notice{.text = "its " + text, .urgent = true});
  }
}

void GpuInventory::set_outsiders(unsigned index, std::vector<protocol::GpuProcess> outsiders) {
  entries_.at(index).outsiders = std::move(outsiders);
}

void GpuInventory::update_scheduler() {
  std::optional<std::vector<gang::Gpu>> gpus;
  std::vector<gang::GpuState> states;
  if (is_known_) gpus.emplace();
  for (const Entry& entry : entries_) {
    gpus.value().push_back(entry.device.gpu);
    states.push_back(state_of(entry));
  }
  if (gpus == told_ && states == told_states_) return;
  if (std::exchange(told_, gpus) != gpus) deps_.scheduler.set_gpus(std::move(gpus));
  deps_.scheduler.set_gpu_states(told_states_ = std::move(states));
  deps_.changes.note();
}

// Indexes, or UUIDs as far as they are given.
gang::GpuIds GpuInventory::ids_listed(std::string_view list) const {
  gang::GpuIds ids;
  for (unsigned index = 0; index < entries_.size(); ++index) {
    const gang::GpuId& id = uuid_of(entries_[index]);
    const auto names_it = [&](std::string_view name) {
      return name == std::to_string(index) || (!name.empty() && id.starts_with(name));
    };
    if (std::ranges::any_of(split(list, ','), names_it)) ids.push_back(id);
  }
  return ids;
}

void GpuInventory::settle(AppRecord& record, const protocol::Post& post,
                          const Application* outer) const {
  gang::Posting& posting = record.posting;
  std::optional<gang::GpuRequest>& wanted = posting.request.gpus;
  const allocations::Constraints& job = record.constraints;
  // A personal daemon sees only its own job's GPUs, as that numbers them.
  const auto& [visible, host_wide] = post.job_gpus;
  const std::string& listed = deps_.setup.personal || host_wide.empty() ? visible : host_wide;
  posting.job_gpus = outer != nullptr ? outer->record.posting.job_gpus : ids_listed(listed);
  const bool is_in_job = deps_.setup.personal || posting.batch || record.origin.has_device_rules();
  record.keeps_job_gpus =
      !wanted && (outer != nullptr ? outer->record.keeps_job_gpus
                                   : post.task || (is_in_job && !listed.empty()));
  if (!wanted && !record.keeps_job_gpus && outer == nullptr && job.job_ngpus > 0 &&
      !entries_.empty())
    wanted = {.count = job.job_ngpus};

  const unsigned count = posting.request.gpu_count();
  if (count == 0) return;
  if (!is_known_ && !problem_.empty())
    throw Error("NVIDIA's driver does not work: {}; tell an administrator", problem_);
  if (!job.job.empty() && count > job.job_ngpus &&
      (job.job_ngpus > 0 || posting.job_gpus.empty())) {
    throw Error("it asks for {}, and job {} has {}; ask for fewer, or give the job more",
                counted(count, "GPU"), job.job, job.job_ngpus);
  }
}

bool GpuInventory::is_managed(const AppRecord& record) const {
  if (record.keeps_job_gpus || (is_known_ && entries_.empty())) return false;
  return deps_.settings.gpu_confine || record.posting.request.gpus;
}

kernel::DeviceFilter GpuInventory::filter_for(const AppRecord& record,
                                              const gang::GpuIds& ids) const {
  kernel::DeviceFilter filter;
  if (!is_managed(record) || !deps_.settings.gpu_confine || !knows_every_node()) return filter;
  // Whole ranges, for the sake of the GPUs that the driver has not shown us.
  if (!is_known_ || !problem_.empty()) filter.denied = {protocol::kNvidiaNodes};
  for (const Entry& entry : entries_) {
    const std::vector<kernel::DeviceRange>& nodes = entry.device.nodes;
    const bool is_amd = entry.device.vendor == protocol::GpuVendor::amd;
    add_once(filter.denied, is_amd ? protocol::kRenderNodes : protocol::kNvidiaNodes);
    for (const kernel::DeviceRange& node : std::span(nodes).subspan(1))
      add_once(filter.denied, node);
    if (std::ranges::count(ids, uuid_of(entry)) == 0) continue;
    for (const kernel::DeviceRange& node : nodes) add_once(filter.excepted, node);
  }
  return filter;
}

// Under a filter, CUDA and ROCm count only the GPUs that they can open. Many programs cannot read a
// UUID, but a MIG instance has no number, and CUDA does not take a list of both.
void GpuInventory::grant(AppRecord& record, const gang::GpuIds& ids) const {
  record.gpus.reset();
  if (!is_managed(record)) return;
  const auto has_number = [this](const gang::GpuId& id) {
    return entry_of(id).device.ordinal.has_value();
  };
  const bool by_number = std::ranges::all_of(ids, has_number);
  const Bytes part = record.posting.request.gpus.value_or(gang::GpuRequest{}).memory;
  std::vector<protocol::GrantedGpu>& granted = record.gpus.emplace();
  for (const gang::GpuId& id : ids) {
    const Entry& entry = entry_of(id);
    const protocol::GpuDevice& device = entry.device;
    const auto is_opened_before = [&](const gang::GpuId& other) {
      const protocol::GpuDevice& its = entry_of(other).device;
      return its.vendor == device.vendor && its.ordinal < device.ordinal;
    };
    const auto number = record.team.devices.empty() ? device.ordinal.value_or(0)
                                                    : std::ranges::count_if(ids, is_opened_before);
    granted.push_back(
        {.uuid = id,
         .name = device.gpu.name,
         .vendor = device.vendor,
         .index = static_cast<unsigned>(&entry - entries_.data()),
         .visible_as = by_number ? std::to_string(number) : id,
         .part =
             part == 0 ? 1 : static_cast<double>(part) / static_cast<double>(device.gpu.memory)});
  }
}

void GpuInventory::note_ending(const AppRecord& record) {
  for (const gang::GpuId& id : record.gpu_ids()) clearing_.emplace(record.posting.apid, id);
  if (!clearing_.empty()) update_scheduler();
}

void GpuInventory::handle(const ClientPtr& client, const protocol::DrainGpus& request) {
  deps_.authority.require_administrator(client->peer(), "change GPUs");
  for (const gang::GpuId& id : request.gpus) {
    const std::string& fault = entry_of(id).reading.fault;
    if (!request.on && !fault.empty()) throw Error("{} is still faulty: {}", id, fault);
  }
  std::string remaining;
  for (const gang::GpuId& id : std::set(request.gpus.begin(), request.gpus.end())) {
    deps_.audit.record(*client, request.on ? "drained " + id : fmt::format("brought {} up", id),
                       request.reason);
    deps_.saved.gpu_drains().erase(id);
    if (!request.on) continue;
    deps_.saved.gpu_drains()[id] = {Audit::who(*client), printable(request.reason),
                                    deps_.loop.wall_now()};
    for (const auto& [apid, app] : deps_.apps.all()) {
      if (app.record.has_gpu(id)) remaining += fmt::format(" {}", apid);
    }
  }
  update_scheduler();
  deps_.saved.save_and_reply(
      client,
      protocol::Done{remaining.empty()
                         ? ""
                         : "these applications keep their GPUs until they end:" + remaining});
}

}  // namespace psched::daemon
