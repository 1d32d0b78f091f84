// psview's command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "psched/cli/program.h"
#include "psched/commands/common/job_names.h"
#include "psched/commands/psview/usage.h"
#include "psched/protocol/records.h"

namespace psched::commands {

struct ViewOptions {
  bool json = false;
  bool csv = false;
  bool watch = false;
  bool metrics = false;
  bool history = false;
  bool usage = false;
  bool audit = false;
  bool limits = false;
  bool events = false;
  bool jobs = false;
  std::optional<Duration> interval;
  std::optional<std::string> timeline;
  std::optional<std::string> trace;
  std::optional<Duration> last;
  std::optional<std::string> html;
  std::optional<Breakdown> by;
  protocol::HistoryFilter filter;  // Its user is as it was typed.
  std::vector<JobName> names;
};

void declare_options(cli::Program& program, ViewOptions& options);
// Throws UsageError for options that do not go together.
void check_options(const ViewOptions& options);

}  // namespace psched::commands
