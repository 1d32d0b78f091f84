#include "psched/launch/aprun/detach.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "config/calendar.h"
#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/process.h"
#include "psched/client/user_service.h"
#include "psched/launch/aprun/each.h"
#include "psched/launch/aprun/heralds.h"
#include "psched/launch/aprun/job_input.h"
#include "psched/launch/aprun/submit.h"
#include "psched/launch/common/warn.h"
#include "psched/protocol/task_names.h"

namespace psched::launch {
namespace {

// Blames the option for an Error.
void read_value(std::string_view option, const std::function<void()>& read) try {
  read();
} catch (const Error& error) {
  throw UsageError("{}: {}", option, error.what());
}

Tidings tidings_of(const JobWords& job) {
  Tidings tidings{
      .of_end = job.mail_type.empty(), .addresses = job.mail_user, .command = job.notify};
  for (const std::string_view event : split(job.mail_type, ',')) {
    if (!tidings.add_event(event))
      throw UsageError("--mail-type: '{}' is not begin, end, fail or all", excerpt(event));
  }
  if (!job.mail_type.empty() && job.mail_user.empty() && job.notify.empty()) {
    const char* user = std::getenv("LOGNAME");
    if (user == nullptr) throw UsageError("--mail-type needs --mail-user, as LOGNAME is not set");
    tidings.addresses = user;
  }
  tidings.check();
  return tidings;
}

std::vector<std::string> lines_of(const CommandLine& line) {
  if (line.job.each.empty()) return {};
  refuse_lines_as_code(line);
  return read_list(line.job);
}

Apid submit_job(const JobWords& job, protocol::JobSpec spec,
                const std::vector<std::string>& lines) {
  protocol::JobOptions options = job_options(job, kernel::wall_now());
  const Tidings tidings = tidings_of(job);
  if (!lines.empty()) options.array = fmt::format("1-{}", lines.size());
  if (job.throttle > 0) options.array = protocol::with_throttle(options.array, job.throttle);
  protect_files(spec, lines);
  // Under --each that is the list, or is left to the calling script.
  if (lines.empty()) take_input(spec, InputWanted::any);
  const Apid id = submit(std::move(spec), std::move(options), {}, lines);
  try {
    submit_heralds(id, tidings);
  } catch (const Error& error) {
    warn(fmt::format("job {} is stored, but will not tell you how it goes: {}", id, error.what()));
  }
  return id;
}

}  // namespace

protocol::JobOptions job_options(const JobWords& job, WallTime now) {
  protocol::JobOptions options{
      .name = job.name, .array = job.array, .held = job.hold, .retries = job.retries};
  if (!job.array.empty()) read_value("--array", [&] { protocol::parse_array(job.array); });
  if (!job.begin.empty()) {
    read_value("--begin", [&] { options.begin = parse_time(job.begin, now, Tense::future); });
  }
  const auto depend = [&](const char* option, protocol::After after, const auto& lists) {
    for (const std::string& list : lists) {
      read_value(option, [&] {
        for (auto& ref : protocol::parse_task_refs(list))
          options.dependencies.push_back({after, std::move(ref)});
      });
    }
  };
  depend("--after", protocol::After::success, job.after_success);
  depend("--after-any", protocol::After::end, job.after_end);
  depend("--after-failure", protocol::After::failure, job.after_failure);
  return options;
}

protocol::JobSpec job_spec(const JobWords& job, const std::vector<std::string>& words) {
  read_value("--output", [&] { protocol::expand_pattern(job.output, {}); });
  read_value("--error", [&] { protocol::expand_pattern(job.error, {}); });
  protocol::JobSpec spec = spec_from_here();
  spec.words = words;
  spec.output = job.output;
  if (spec.output.empty())
    spec.output = job.array.empty() && job.each.empty() ? "psched-%j.out" : "psched-%j_%a.out";
  if (job.error != spec.output) spec.error = job.error;
  return spec;
}

Apid detach(const CommandLine& line, const std::vector<std::string>& words) {
  protocol::JobSpec spec = job_spec(line.job, words);
  const std::vector<std::string> lines = lines_of(line);
  if (lines.empty() && !line.job.each.empty()) throw Error("the list for --each has no lines");
  const auto directory = protocol::RunDirectory::find();
  client::keep_daemon_going(directory);
  const Apid id = submit_job(line.job, std::move(spec), lines);
  if (const auto notice = line.quiet ? std::nullopt : client::take_notice(directory)) warn(*notice);
  return id;
}

void run_each(const CommandLine& line, const std::vector<std::string>& words) {
  namespace fs = std::filesystem;
  const JobWords& job = line.job;
  protocol::JobSpec spec = job_spec(job, words);
  const std::vector<std::string> lines = lines_of(line);
  if (lines.empty()) return;
  // apwait takes them over, and cancels the job.
  sigset_t held{};
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&held, signal);
  pthread_sigmask(SIG_BLOCK, &held, nullptr);
  std::string folder = fs::absolute(fs::temp_directory_path() / "aprun-each.XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) throw_errno("cannot make {} for the output", folder);
  try {
    if (job.output.empty()) spec.output = protocol::literal_pattern(folder) + "/%a.out";
    if (job.output.empty() && job.error.empty())
      spec.error = protocol::literal_pattern(folder) + "/%a.err";
    // What aprun says of each failure would be lost among the others' output.
    spec.words.insert(spec.words.begin(), "-q");
    const auto list = kernel::Descriptor::open(folder + "/lines", O_WRONLY | O_CREAT, 0600);
    if (!kernel::write_all(list.get(), fmt::to_string(fmt::join(lines, std::string_view("\0", 1)))))
      throw_errno("cannot write to {}", folder);
    const std::string id = fmt::to_string(submit_job(job, std::move(spec), lines));
    const std::string apwait = kernel::program_directory() + "/apwait";
    execl(apwait.c_str(), "aprun", "--collect", folder.c_str(), id.c_str(), nullptr);
    throw_errno("cannot run {} to wait for job {}", apwait, id);
  } catch (const std::exception&) {
    fs::remove_all(folder);
    throw;
  }
}

}  // namespace psched::launch
