#include "gang/gpus/reasons.h"

#include <algorithm>
#include <map>

#include "gang/state/room.h"

namespace psched::gang {
namespace {

// "5 held, 1 drained, 2 free"
std::string tally_gpus(const GpuTable& table, const Shape& shape, const GpuIndexes& open) {
  std::map<std::string_view, unsigned> counts;
  for (const unsigned index : shape.gpus) {
    switch (table.state(index)) {
      case GpuState::outside:
        ++counts["used outside psched"];
        break;
      case GpuState::drained:
        ++counts["drained"];
        break;
      case GpuState::unseen:
        ++counts["not answering"];
        break;
      default:
        ++counts[std::ranges::count(open, index) > 0 ? "free" : "held"];
    }
  }
  std::string text;
  for (const auto& [state, count] : counts)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, state);
  return text;
}

}  // namespace

std::optional<Wait> wait_for_gpus(const State& state, const Application& app, Earmarks ahead) {
  const unsigned wanted = app.request().gpu_count();
  if (wanted == 0) return std::nullopt;
  const std::string opening = "waiting for " + describe(app.request().gpus.value());
  if (!state.site().gpus().is_known()) return Wait{opening + ": the driver has not answered yet"};
  for (const Application* holder : state.applications().with_gpus()) {
    if (holder->gpus.parking == GpuParking::leaving && holder->gpus.lent_to == app.apid())
      return Wait{fmt::format("{}: application {} is being parked", opening, holder->apid())};
  }
  const auto open_beside = [&](Earmarks respected) {
    return open_gpus(*app.shape, room_for(state, app.posting, respected).gpus.value());
  };
  if (const GpuIndexes open = open_beside({}); open.size() < wanted) {
    const std::string cause =
        fmt::format("{}: {}", opening, tally_gpus(state.site().gpus(), *app.shape, open));
    return Wait{cause, cause + "; psview shows who has them"};
  }
  if (open_beside(ahead).size() >= wanted) return std::nullopt;
  const auto keeper =
      std::ranges::find_if(ahead, [](const Earmark& earmark) { return !earmark.gpus.empty(); });
  return Wait{fmt::format(
      "{}: what is free is kept for application {}, which is ahead of it; with a short --time it "
      "may be backfilled",
      opening, keeper->apid)};
}

}  // namespace psched::gang
