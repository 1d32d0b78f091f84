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
#include "psched/launch/aprun/task_setup.h"

namespace psched::launch {
namespace {

// Otherwise the job would fail much later, with nowhere to say why.
void check_output(const std::string& pattern, const protocol::JobOptions& options) {
  if (pattern.empty()) return;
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

}  // namespace

protocol::JobSpec spec_from_here() {
  protocol::JobSpec spec{.directory = std::filesystem::current_path(), .umask = umask(0)};
  umask(spec.umask);
  for (char** entry = environ; *entry != nullptr; ++entry) spec.environment.emplace_back(*entry);
  return spec;
}

Apid submit(protocol::JobSpec spec, protocol::JobOptions options,
            std::map<std::string, std::string> details) {
  const auto directory = protocol::RunDirectory::find();
  client::Connection daemon = client::Connection::open_or_start(directory);
  protocol::Submit message{
      .post = post_for(make_plan(enter_job(without_script(spec)), directory).line),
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
  if (protocol::encode_request(message).size() > protocol::kMaxRequestBytes) {
    throw Error(
        "a job's arguments, environment, script and input may take {} together; keep the rest in a "
        "file",
        describe_size(protocol::kMaxRequestBytes));
  }
  try {
    return daemon.ask<protocol::Submitted>(message).id;
  } catch (const client::DaemonDown&) {
    throw Error(
        "the psched daemon stopped before it answered; once it is back, apstat shows whether it "
        "has the job");
  }
}

}  // namespace psched::launch
