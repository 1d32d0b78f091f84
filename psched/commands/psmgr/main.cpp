// psmgr: parameters, and what an administrator does to applications and to the daemon.
#include <sys/stat.h>
#include <unistd.h>

#include <iostream>
#include <set>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/process.h"
#include "psched/cli/program.h"
#include "psched/client/connection.h"
#include "psched/client/status.h"
#include "psched/commands/common/arguments.h"
#include "psched/commands/common/job_queries.h"
#include "psched/commands/common/progress.h"
#include "psched/commands/psmgr/prompt.h"
#include "psched/commands/psmgr/verbs.h"

namespace psched::commands {
namespace {

// What every line of a run shares.
struct Session {
  const cli::Program& program;
  std::string reason;

  Instruction parse(const Words& words) const {
    return parse_instruction(words, kernel::wall_now(), reason);
  }
};

bool is_shutdown(const protocol::ToDaemon& request) {
  const auto* command = std::get_if<protocol::Command>(&request);
  return command != nullptr && command->order == protocol::Order::shutdown;
}

// A connection for each request, so that a prompt outlives a restart of the daemon.
void ask_daemon(const Session& session, const protocol::ToDaemon& request) {
  auto connection = client::Connection::open(protocol::RunDirectory::find());
  const auto leaving = is_shutdown(request) ? connection.peer() : std::nullopt;
  connection.send(request);
  const protocol::FromDaemon reply = receive_with_progress(connection, session.program);
  cli::print(describe_reply(request, reply));
  if (const auto* done = std::get_if<protocol::Done>(&reply)) {
    for (const std::string& warning : done->warnings) session.program.warn(warning);
  }
  if (leaving && !leaving->ended(std::chrono::minutes(1))) {
    throw Error("the daemon, pid {}, has not gone after a minute; see its log", leaving->pid());
  }
}

std::vector<protocol::TaskRef> tasks_named(const JobName& name) {
  if (name.ref) return {*name.ref};
  std::vector<protocol::TaskRef> refs;
  for (const FoundJob& found : find_jobs(name, {}, daemons_jobs(Asking::patient)))
    refs.push_back(found.tasks);
  if (refs.empty()) throw Error("{}", no_such_job(name, {}));
  return refs;
}

void steer_jobs(const Session& session, protocol::SteerJob request, const JobName& name,
                const std::optional<protocol::Release>& otherwise) try {
  for (const protocol::TaskRef& tasks : tasks_named(name)) {
    request.tasks = tasks;
    ask_daemon(session, request);
  }
} catch (const client::Refusal& refusal) {
  if (!otherwise || !is_no_job(refusal)) throw;
  ask_daemon(session, *otherwise);
}

void amend_jobs(const Session& session, protocol::AmendJob request, const JobName& name) {
  for (const protocol::TaskRef& tasks : tasks_named(name)) {
    if (!tasks.indices.empty())
      throw Error("only a whole array can be changed; name job {}", tasks.job);
    request.job = tasks.job;
    ask_daemon(session, request);
  }
}

// A number is an application's, if there is one, and otherwise a job's.
void steer_applications(const Session& session, protocol::ToDaemon request, const JobName& name) {
  const ListJobs list = daemons_jobs(Asking::patient);
  try {
    if (name.apid()) return ask_daemon(session, request);
  } catch (const client::Refusal& refusal) {
    if (refusal.cause() != protocol::Cause::unknown) throw;
    const std::vector<FoundJob> found = find_jobs(name, {}, list);
    if (found.empty() || has_ended(found.front().job.state)) throw;
  }
  const auto* priority = std::get_if<protocol::Prioritize>(&request);
  if (priority != nullptr && (!name.ref || name.ref->indices.empty()))
    return amend_jobs(session, {.priority = priority->priority, .reason = priority->reason}, name);
  std::set<Apid> apids;
  for (const protocol::TaskRef& tasks : tasks_named(name)) {
    for (const protocol::TaskStatus& task : tasks_of(tasks, list, protocol::TaskDetail::running)) {
      if (task.state == protocol::TaskState::running) apids.insert(task.apid.value());
    }
  }
  if (apids.empty()) throw Error("no task of job {} runs", excerpt(name.text));
  for (const Apid apid : apids) {
    aim(request, apid);
    ask_daemon(session, request);
  }
}

// False after quit.
bool carry_out(const Session& session, const Instruction& instruction) {
  cli::print(instruction.text);
  if (!instruction.request) return !instruction.quits;
  const protocol::ToDaemon& request = *instruction.request;
  if (!instruction.job) {
    ask_daemon(session, request);
  } else if (const auto* order = std::get_if<protocol::SteerJob>(&request)) {
    steer_jobs(session, *order, *instruction.job, instruction.otherwise);
  } else if (const auto* amendment = std::get_if<protocol::AmendJob>(&request)) {
    amend_jobs(session, *amendment, *instruction.job);
  } else {
    steer_applications(session, request, *instruction.job);
  }
  return true;
}

bool carry_out_line(const Session& session, std::string_view line) {
  const Words words = split_words(line);
  return words.empty() || carry_out(session, session.parse(words));
}

// Every line is parsed before the first is carried out, so that a slip of the pen changes nothing.
void run_commands(const Session& session, const std::vector<std::string>& commands) {
  std::vector<Instruction> script;
  for (const std::string& command : commands) {
    for (const std::string_view line : split(command, '\n')) {
      const Words words = split_words(line);
      if (!words.empty()) script.push_back(session.parse(words));
    }
  }
  if (script.empty()) throw UsageError("-c needs a verb");
  for (const Instruction& instruction : script) {
    if (!carry_out(session, instruction)) return;
  }
}

// Likewise.
void run_text(const Session& session, const std::string& content) {
  read_lines(content, "stdin", [](const Words& words) { parse_instruction(words, {}); });
  bool goes_on = true;
  read_lines(content, "stdin", [&](const Words& words) {
    goes_on = goes_on && carry_out(session, session.parse(words));
  });
}

std::string rest_of_input() { return {std::istreambuf_iterator<char>(std::cin), {}}; }

// Each line as it comes: the writer may be waiting for its effect.
void run_stream(const Session& session) {
  std::string line;
  for (unsigned number = 1; std::getline(std::cin, line); ++number) {
    std::vector<Words> statements;
    try {
      read_lines(line, "", [&](const Words& words) { statements.push_back(words); });
      for (const Words& words : statements) {
        if (!carry_out(session, session.parse(words))) return;
      }
    } catch (const Error& error) {
      std::string_view text = error.what();
      if (text.starts_with(':')) text.remove_prefix(text.find(' ') + 1);  // read_lines' own count.
      throw Error("stdin:{}: {}", number, text);
    }
  }
}

void run_input(const Session& session) {
  struct stat input {};
  const bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
  const bool is_utf16 = std::cin.peek() >= 0xfe;
  if (is_file || is_utf16) {
    run_text(session, rest_of_input());
  } else {
    run_stream(session);
  }
}

Words complete_word(std::string_view before, std::string_view partial) {
  std::vector<Apid> apids;
  try {
    client::Status status;
    const gang::Snapshot& snapshot = status.read();
    for (const gang::AppStatus& app : snapshot.launched) apids.push_back(app.apid);
    for (const gang::AppStatus& app : snapshot.posted) apids.push_back(app.apid);
  } catch (const std::runtime_error&) {
    // Verbs and paths complete without a daemon.
  }
  const std::vector<std::string_view> words = split_blanks(before);
  return completions({words.begin(), words.end()}, partial, apids);
}

void run_prompt(const Session& session) {
  Prompt prompt(session.program.name(), complete_word);
  while (const std::optional<std::string> line = prompt.read()) {
    try {
      if (!carry_out_line(session, *line)) return;
    } catch (const std::runtime_error& error) {
      session.program.warn(error.what());
    }
  }
}

int psmgr(int argc, char** argv) {
  cli::Program program("psmgr", "Read and change psched's parameters, and steer applications.");
  std::vector<std::string> commands;
  program.option("-c,--command", "LINE", commands, "Carry out this line; may be repeated")
      .repeated();
  Session session{program};
  program.option(
      "-r,--reason", "TEXT", [&](const std::string& text) { session.reason = parse_reason(text); },
      "Why, for the owners and the audit trail");
  program.footer(
      "Without -c it reads lines from standard input, or prompts. A line that changes\n"
      "something may end in a reason of its own: suspend 7 because it swaps\n\nVerbs:\n" +
      verb_summary());
  return program.run(argc, argv, [&] {
    if (!commands.empty()) {
      run_commands(session, commands);
    } else if (isatty(STDIN_FILENO) != 0) {
      run_prompt(session);
    } else {
      run_input(session);
    }
    return 0;
  });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::psmgr(argc, argv); }
