// psmgr's language: from the words of a line to a request, and from the reply to text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "psched/commands/common/job_names.h"
#include "psched/protocol/messages.h"

namespace psched::commands {

using Words = std::vector<std::string>;

// What one line asks for.
struct Instruction {
  std::optional<protocol::ToDaemon> request;
  std::string text;  // To print, for a line that needs no daemon.
  bool quits = false;
  // The jobs that it goes to, or whose applications it does; and what is asked instead if the
  // number is no job's.
  std::optional<JobName> job;
  std::optional<protocol::Release> otherwise;
};

// `words` is not empty. `reason` is for a line that has no "because" of its own. Throws UsageError.
Instruction parse_instruction(const Words& words, WallTime now, const std::string& reason = "");
// Gives a request about an application this one.
void aim(protocol::ToDaemon& request, Apid apid);
// Throws client::Refusal for a Failure.
std::string describe_reply(const protocol::ToDaemon& request, const protocol::FromDaemon& reply);
std::string verb_summary();

// What may stand after `before` and begins with `partial`, in any letter case.
Words completions(const Words& before, std::string_view partial, const std::vector<Apid>& apids);

}  // namespace psched::commands
