// A detached job's standard input: what its submitter was given, kept until each task runs.
#pragma once

#include "psched/protocol/job_spec.h"

namespace psched::launch {

// Which of this process's standard input is meant for the job. Under `redirected`, only what its
// own command line has redirected, and nothing is awaited that may never come.
enum class InputWanted : unsigned char { any, redirected };

// Puts a copy of that input into the spec, or the name of a large file. What belongs to the
// calling script too, as in a `while read` loop, stays there for it to read. Throws Error for input
// that cannot be kept.
void take_input(protocol::JobSpec& spec, InputWanted wanted);

// In a runner: makes it the standard input.
void open_input(const protocol::JobSpec& spec, const protocol::PatternValues& task);

}  // namespace psched::launch
