#include "psched/launch/aprun/submit.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/client/connection.h"
#include "psched/launch/aprun/planning.h"
#include "psched/launch/aprun/stored_spec.h"
#include "psched/launch/aprun/task_setup.h"

namespace psched::launch {
namespace {

// Otherwise the job would fail much later, with nowhere to say why.
void check_output(const std::string& pattern, const protocol::JobOptions& options) {
  if (pattern.empty() || protocol::has_placeholder(pattern)) return;
  const std::filesystem::path path = protocol::expand_pattern(pattern, {.name = options.name});
  // Its folder may be made by then: by the job that it waits for, or once its id is known.
  const bool is_settled = options.dependencies.empty() && !options.held && !options.begin &&
                          !has_pattern_in_folder(pattern);
  const std::string folder = path.has_parent_path() ? path.parent_path() : ".";
  const bool exists = access(path.c_str(), F_OK) == 0;
  if (exists && std::filesystem::is_directory(path))
    throw Error("{} is a directory; name a file in it for the job's output", path.string());
  if ((is_settled || !path.has_parent_path()) &&
      access(exists ? path.c_str() : folder.c_str(), W_OK) != 0)
    throw_errno("the job could not write its output to {}", pattern);
}

// The daemon's copy of a name is for display, with some bytes escaped. Files and variables get the
// name itself.
void keep_exact_name(protocol::JobSpec& spec, const std::string& name) {
  if (printable(name) == name) return;
  spec.variables.emplace_back("PSCHED_JOB_NAME=%x");
  for (std::string& pattern : spec.variables) pattern = protocol::with_name(pattern, name);
  for (std::string* pattern : {&spec.input, &spec.output, &spec.error})
    *pattern = protocol::with_name(*pattern, name);
}

// For planning: the script is a file only while a runner has it.
protocol::JobSpec without_script(protocol::JobSpec spec) {
  if (!std::exchange(spec.script, {}).empty())
    std::ranges::replace(spec.words, std::string(protocol::kJobScript), "/proc/self/exe");
  return spec;
}

// Such a task needs nothing but its own streams, variables and arguments.
bool can_be_spawned(const CommandLine& line) {
  const Segment& segment = line.segments.front();
  return line.role == Role::application && line.segments.size() == 1 && segment.part.pes == 1 &&
         line.request.least_pes == 0 && line.request.gpu_count() == 0 && !line.checkpoint_every &&
         !line.whole_lines && !line.debug && segment.directory.empty() &&
         !protocol::has_placeholder(segment.argv.front());
}

void append(client::Connection& daemon, std::string_view text) {
  // In JSON a byte may take six.
  constexpr std::size_t kPiece = protocol::kMaxRequestBytes / 8;
  for (std::size_t at = 0; at < text.size(); at += kPiece)
    daemon.ask(protocol::Append{std::string(text.substr(at, kPiece))});
}

}  // namespace

protocol::JobSpec spec_from_here() {
  protocol::JobSpec spec{.directory = std::filesystem::current_path(), .umask = umask(0)};
  umask(spec.umask);
  for (char** entry = environ; *entry != nullptr; ++entry) spec.environment.emplace_back(*entry);
  return spec;
}

Apid submit(protocol::JobSpec spec, protocol::JobOptions options,
            std::map<std::string, std::string> details, std::span<const std::string> lines) {
  const auto directory = protocol::RunDirectory::find();
  client::Connection daemon = client::Connection::open_or_start(directory);
  spec.lines = static_cast<unsigned>(lines.size());
  CommandLine first = enter_job(without_script(spec));
  options.may_use_slots = can_be_spawned(first);
  for (Segment& segment : first.segments) {
    if (!lines.empty()) fill_in(segment, {.index = 1, .line = lines.front()});
  }
  protocol::Submit message{.post = post_for(make_plan(std::move(first), directory).line),
                           .options = std::move(options),
                           .details = std::move(details)};
  if (message.options.name.empty()) message.options.name = message.post.programs.front();
  if (!spec.script.empty()) message.post.programs.front() = message.options.name;
  // Scripts of one name, such as sbatch's "wrap", may have nothing else in common.
  if (!spec.script.empty()) message.post.subject = subject_of(spec.script);
  keep_exact_name(spec, message.options.name);
  message.spec = encode_spec(spec);
  check_output(spec.output, message.options);
  check_output(spec.error, message.options);
  message.details.insert(
      {{"directory", spec.directory}, {"output", spec.output}, {"error", spec.error}});
  if (!lines.empty()) message.details["lines"] = std::to_string(lines.size());
  if (protocol::encode_request(message).size() > protocol::kMaxRequestBytes) {
    throw Error(
        "a job's arguments, environment, script and input may take {} together; keep the rest in a "
        "file",
        describe_size(protocol::kMaxRequestBytes));
  }
  try {
    if (!lines.empty()) append(daemon, encode_lines(lines));
    return daemon.ask<protocol::Submitted>(message).id;
  } catch (const client::DaemonDown&) {
    throw Error(
        "the psched daemon stopped before it answered; once it is back, apstat shows whether it "
        "has the job");
  }
}

}  // namespace psched::launch
