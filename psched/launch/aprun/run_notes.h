// A runner's end of its job's notes; see protocol::RunNote.
#pragma once

#include <optional>
#include <string>

#include "psched/protocol/runner.h"

namespace psched::launch {

// Both throw std::system_error if the disk has no room. The first sets some aside, so that tasks
// that run when it fills up can still note their ends.
void reserve_notes(Bytes room = 32 * kKiB);
void note_start(const protocol::RunnerOrder& order);

void note_end(const protocol::RunnerOrder& order, int status, std::string problem = {});

// For a worker, whose lease is on the disk already. False if it cannot be written.
bool add_unsynced(const protocol::RunNote& note);

}  // namespace psched::launch
