#include "psched/commands/common/gpu_table.h"

#include <algorithm>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/snapshot_queries.h"
#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

std::string size_or_unknown(std::optional<Bytes> size) {
  return size ? describe_size(*size) : "unknown";
}

// "ann 17", "bob 18 (10 GB)", "eve 9 (parked)"
std::string holder_cell(const gang::GpuHolder& holder) {
  std::string text = fmt::format("{} {}", printable(holder.user), holder.apid);
  if (holder.part > 0) text += fmt::format(" ({})", describe_size(holder.part));
  if (holder.parking == gang::GpuParking::no) return text;
  return fmt::format("{} ({})", text,
                     holder.parking == gang::GpuParking::away ? "parked" : name_of(holder.parking));
}

std::string gpu_note(const gang::GpuStatus& gpu) {
  Lines notes;
  if (gpu.drain) notes.push_back(describe_drain(*gpu.drain));
  for (const gang::GpuOutsider& process : gpu.outsiders) {
    const std::string who =
        process.user.empty() ? "in another pid namespace"
                             : fmt::format("({}) of {}", process.command, printable(process.user));
    notes.push_back(fmt::format("process {} {} uses it outside psched", process.pid, who));
  }
  return joined(notes, "; ");
}

}  // namespace

std::string_view state_word(const gang::GpuStatus& gpu) {
  if (gpu.state == gang::GpuState::clearing) return "held";
  if (gpu.state != gang::GpuState::up) return name_of(gpu.state);
  if (gpu.holders.empty()) return "free";
  return gpu.holders.front().part > 0 ? "shared" : "held";
}

std::optional<Time> idle_since(const gang::GpuStatus& gpu) {
  std::optional<Time> latest;
  for (const gang::GpuHolder& holder : gpu.holders) {
    if (holder.parking == gang::GpuParking::away) continue;
    if (!holder.idle_since) return std::nullopt;
    latest = std::max(latest, holder.idle_since);
  }
  return latest;
}

AnnotatedTable gpu_table(const std::vector<gang::GpuStatus>& gpus, Time now) {
  AnnotatedTable rows{Table({{"GPU", Align::right, 6},
                             {"Name"},
                             {"State"},
                             {"Memory", Align::right},
                             {"Used", Align::right},
                             {"Busy", Align::right},
                             {.heading = "Idle", .align = Align::right, .optional = true},
                             {.heading = "Held by", .optional = true}})};
  for (const gang::GpuStatus& gpu : gpus) {
    Lines holders;
    std::ranges::transform(gpu.holders, back_inserter(holders), holder_cell);
    const std::optional<Time> idle = idle_since(gpu);
    rows.table.add({std::to_string(gpu.index), gpu.name, std::string(state_word(gpu)),
                    size_or_unknown(gpu.memory), size_or_unknown(gpu.memory_used),
                    gpu.percent_busy ? fmt::format("{}%", *gpu.percent_busy) : "unknown",
                    idle ? short_duration(now - *idle) : "", joined(holders, ", ")});
    rows.notes.push_back(gpu_note(gpu));
  }
  return rows;
}

}  // namespace psched::commands
