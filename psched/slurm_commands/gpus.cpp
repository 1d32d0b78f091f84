#include "psched/slurm_commands/gpus.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/launch/options/gpu_request.h"
#include "psched/slurm_commands/allocation.h"

namespace psched::slurm_commands {
namespace {

// "gpu" for "gres:gpu:a100:2", and then "a100:2".
std::pair<std::string, std::string_view> split_gres(std::string_view item) {
  if (item.starts_with("gres:") || item.starts_with("gres/")) item.remove_prefix(5);
  const std::size_t end = std::min(item.find(':'), item.size());
  return {lowered(item.substr(0, end)), item.substr(std::min(end + 1, item.size()))};
}

std::optional<gang::GpuRequest> parse_gres(std::string_view list) {
  std::optional<gang::GpuRequest> found;
  for (const std::string_view item : split(list, ',')) {
    const auto [name, rest] = split_gres(item);
    if (name == "none") return gang::GpuRequest{0};
    if (name == "shard" || name == "mps")
      throw Error("psched has no {}; ask for gpu:1, or use aprun --gpu-mem", name);
    if (name != "gpu") continue;
    if (found) throw Error("a job can have only one type of GPU; name that, or none");
    found = rest.empty() ? gang::GpuRequest{} : launch::parse_gpus(rest);
  }
  return found;
}

}  // namespace

// There is one node, which Slurm's commands show as one socket.
std::optional<gang::GpuRequest> read_gpus(const Arguments& arguments, unsigned tasks) {
  std::optional<gang::GpuRequest> most =
      arguments.read("--gres", parse_gres).value_or(std::nullopt);
  for (const std::string_view key :
       {"--gpus", "--gpus-per-node", "--gpus-per-socket", "--gpus-per-task"}) {
    std::optional<gang::GpuRequest> asked = arguments.read(key, launch::parse_gpus);
    if (!asked) continue;
    if (key == "--gpus-per-task") asked->count *= tasks;
    if (most && asked->type.empty()) asked->type = most->type;
    if (most) asked->count = std::max(asked->count, most->count);
    most = std::move(asked);
  }
  const std::optional<unsigned> each = arguments.read("--ntasks-per-gpu", parse_count);
  if (!most && each && arguments.has("--ntasks")) return {{(tasks + *each - 1) / *each}};
  return most;
}

std::optional<unsigned> tasks_for_gpus(const Arguments& arguments) {
  const unsigned gpus = read_gpus(arguments, 1).value_or(gang::GpuRequest{0}).count;
  const auto per_gpu = arguments.read("--ntasks-per-gpu", parse_count);
  const auto per_task = arguments.read("--gpus-per-task", launch::parse_gpus);
  if (gpus > 0 && per_gpu) return *per_gpu * gpus;
  if (per_task && per_task->count > 0 && gpus > per_task->count) return gpus / per_task->count;
  return std::nullopt;
}

bool binds_gpus(const Arguments& arguments) {
  std::string how = arguments.text("--gpu-bind");
  if (how.starts_with("verbose")) how.erase(0, std::string_view("verbose,").size());
  if (how.empty()) return arguments.has("--gpus-per-task") || arguments.has("--ntasks-per-gpu");
  if (how.starts_with("per_task") || how.starts_with("single")) return true;
  if (how == "none" || how == "closest") return false;
  throw UsageError("--gpu-bind={} cannot be honoured; give none, closest, single:N or per_task:N",
                   excerpt(how));
}

void warn_of_other_gres(Arguments& arguments) {
  for (const std::string& item : arguments.list("--gres")) {
    if (const std::string name = split_gres(item).first; name != "gpu" && name != "none")
      arguments.warn_ignored("--gres=" + excerpt(item), "psched assigns no devices but GPUs");
  }
}

std::string describe_gres(const Host& host, bool used) {
  std::map<std::string, unsigned> counts;
  for (const HostGpu& gpu : host.gpus) {
    std::string type = lowered(gpu.name);
    std::ranges::replace(type, ' ', '_');
    counts[type] += !used || gpu.is_used ? 1 : 0;
  }
  Words items;
  for (const auto& [type, count] : counts) items.push_back(fmt::format("gpu:{}:{}", type, count));
  return items.empty() ? "(null)" : fmt::format("{}", fmt::join(items, ","));
}

}  // namespace psched::slurm_commands
