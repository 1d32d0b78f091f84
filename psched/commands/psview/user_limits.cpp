#include "psched/commands/psview/user_limits.h"

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/json.h"
#include "psched/commands/common/snapshot_queries.h"
#include "psched/commands/common/table.h"
#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

std::string share_sentence(const gang::UserStatus& status) {
  const std::string user = printable(status.user);
  if (!status.share) return user + " wants no CPUs now, and so has no share.";
  return fmt::format("{} is due {} of the machine, among those who want it now.", user,
                     percent(*status.share));
}

std::string past_use_sentence(const protocol::UserLimits& limits) {
  if (limits.half_life == Duration::zero()) {
    return "Past use is not remembered, since /Gang/HalfLife is 0.";
  }
  const gang::UserStatus& status = limits.share;
  return fmt::format(
      "Past use is {} of CPU time, and halves every {}; with it, the weight of {:g} counts as "
      "{:.3g}.",
      short_seconds(status.past_use_seconds), format_duration(limits.half_life), status.weight,
      status.weight * status.past_use_factor);
}

Json limit_row_json(const protocol::UserLimits::Row& row) {
  return {{"name", row.name},
          {"value", row.value},
          {"holds_for", row.holds_for},
          {"in_use", row.in_use.empty() ? Json() : Json(row.in_use)},
          {"source", row.source}};
}

}  // namespace

std::string user_limits_text(const protocol::UserLimits& limits) {
  Table table({{"Limit"}, {"Value"}, {.heading = "In use", .optional = true}, {"For"}, {"From"}},
              2);
  for (const protocol::UserLimits::Row& row : limits.rows) {
    table.add({printable(row.name), printable(row.value), printable(row.in_use),
               printable(row.holds_for), printable(row.source)});
  }
  return fmt::format("Limits of {} (uid {}){}\n{}\n{}\n{}\n", printable(limits.share.user),
                     limits.share.uid, limits.file.empty() ? "; there is no limits file" : "",
                     table.text(), share_sentence(limits.share), past_use_sentence(limits));
}

std::string user_limits_json(const protocol::UserLimits& limits) {
  const gang::UserStatus& status = limits.share;
  return dumped({{"schema", kJsonSchema},
                 {"user", status.user},
                 {"uid", status.uid},
                 {"file", limits.file.empty() ? Json() : Json(limits.file)},
                 {"limits", array_of(limits.rows, limit_row_json)},
                 {"weight", status.weight},
                 {"share", or_null(status.share)},
                 {"past_use_s", status.past_use_seconds},
                 {"past_use_factor", status.past_use_factor},
                 {"half_life_s", to_seconds(limits.half_life)}}) +
         '\n';
}

}  // namespace psched::commands
