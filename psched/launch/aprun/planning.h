// From a command line to what the shepherd inherits and what the daemon is sent.
#pragma once

#include "psched/launch/shepherd/plan.h"
#include "psched/protocol/messages.h"
#include "psched/protocol/run_directory.h"

namespace psched::launch {

// A name for a new folder in one that anyone may write to.
std::string unforeseeable(std::string_view stem);

// Throws Error for whatever can be seen to be wrong before posting.
Plan make_plan(CommandLine line, const protocol::RunDirectory& directory);

// For gang::Posting::subject.
unsigned subject_of(std::string_view text);

// `line` is a plan's, so its request is complete.
protocol::Post post_for(const CommandLine& line);

}  // namespace psched::launch
