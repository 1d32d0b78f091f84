// How to run a detached job's tasks. Only its owner's processes ever read this: the submitter
// writes it, the daemon stores it unread, and each task's runner follows it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/fields.h"
#include "psched/protocol/job_records.h"

namespace psched::protocol {

// As the program in `words`, it stands for the job's script. No file has this name.
inline constexpr const char* kJobScript = "/proc/self/fd/200";
// Each run has a copy of the script, in a folder whose name begins so.
inline constexpr std::string_view kScriptFolders = "/tmp/aprun.";
inline constexpr std::string_view kScriptName = "slurm_script";

// Patterns are for expand_pattern(), and paths are from `directory`.
struct JobSpec {
  std::vector<std::string> words;  // aprun's arguments. Those that make a job are passed over.
  std::vector<std::string> environment;  // NAME=value
  std::vector<std::string> variables;  // NAME=pattern, set over those; unset if it comes out empty.
  std::string directory;
  unsigned umask = 022;
  std::string script;
  std::string input;       // A pattern; empty for `input_copy`, or with none for /dev/null.
  Bytes input_offset = 0;  // Where in that file the input begins.
  std::string input_copy;  // What the submitter's standard input had.
  std::string output;      // A pattern.
  std::string error;       // A pattern; empty for the same file as the output.
  bool append = false;     // Otherwise a task's first run begins the files that are its alone anew.
  unsigned lines = 0;      // How many follow it, under --each: one for each task.
  PSCHED_FIELDS(words, environment, variables, directory, umask, script, input, input_offset,
                input_copy, output, error, append, lines)
};

// Any bytes come back as they were.
std::string encode_spec(JobSpec spec);
JobSpec decode_spec(std::string_view text);

struct PatternValues {
  Apid job{};                       // %j and %A
  Apid task{};                      // %J
  std::optional<TaskIndex> index;   // %a; it is 0 outside an array.
  std::string name;                 // %x
  std::string user;                 // %u
  unsigned earlier_runs = 0;        // %r; %R is the same, but empty for none.
  bool is_last = false;             // Of an array. %I is then %j, and otherwise %J, as in Slurm.
  std::optional<std::string> line;  // For the placeholders. The daemon never has it.
  PSCHED_FIELDS(job, task, index, name, user, earlier_runs, is_last)
};

// Also %N for the host and %% for a percent sign. A number may have a width, as in %4a. Throws
// Error for any other letter.
std::string expand_pattern(std::string_view pattern, const PatternValues& values);
// GNU parallel's placeholders: {} is the line, {.} that without its extension, {/} without its
// folder, {/.} without either, {//} its folder, and {#} its number. One after a $ is the shell's.
bool has_placeholder(std::string_view text);
std::string fill_placeholders(std::string_view text, std::string_view line, TaskIndex number);
// The pattern that stands for this very text.
std::string literal_pattern(std::string_view text);
// The same pattern, with `name` in the place of each %x.
std::string with_name(std::string_view pattern, std::string_view name);

}  // namespace psched::protocol
