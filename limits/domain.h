// Limit domains: which of a user's four sets of limits holds for a process.
#pragma once

#include "config/fields.h"

namespace psched::limits {

// Interactive or batch; an application, or the commands of a job's session.
PSCHED_ENUM(Domain, IA, BA, IC, BC);

constexpr bool is_for_commands(Domain domain) {
  return domain == Domain::IC || domain == Domain::BC;
}

// The values of /Global/UseQueueLimits.
enum class QueueLimits : unsigned char { ignored, used, used_as_batch };

enum class Origin : unsigned char { login, batch_job, interactive_job };

// `foreground`: aprun is its terminal's foreground process group.
constexpr Domain application_domain(QueueLimits queue_limits, Origin origin, bool foreground) {
  if (queue_limits == QueueLimits::ignored || origin == Origin::login) {
    return foreground ? Domain::IA : Domain::BA;
  }
  const bool interactive = origin == Origin::interactive_job && queue_limits == QueueLimits::used;
  return interactive ? Domain::IA : Domain::BA;
}

// `batch_domain_limits` is the PBS side's setting of that name.
constexpr Domain session_domain(bool interactive_job, bool batch_domain_limits) {
  return interactive_job && !batch_domain_limits ? Domain::IC : Domain::BC;
}

}  // namespace psched::limits
