#include "psched/commands/psmgr/prompt.h"

#include <editline/readline.h>

#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "config/text.h"
#include "kernel_iface/process.h"
#include "psched/cli/program.h"

namespace psched::commands {
namespace {

constexpr int kRememberedLines = 1000;

// libedit's callbacks and a signal handler take no pointer of ours.
// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables)
Prompt* active_prompt = nullptr;
volatile std::sig_atomic_t interrupted = 0;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

}  // namespace

Prompt::Prompt(const std::string& name, Completer completer)
    : label_(name + "> "), completer_(std::move(completer)) {
  active_prompt = this;
  (void)std::setlocale(LC_CTYPE, "");
#ifdef PSCHED_RUNTIME_FOLDER
  const std::string runtime = kernel::program_directory() + PSCHED_RUNTIME_FOLDER;
  setenv("TERMINFO_DIRS", (runtime + "/share/terminfo").c_str(), 1);
#endif
  rl_attempted_completion_function = complete;
  using_history();
  stifle_history(kRememberedLines);
  if (const char* home = std::getenv("HOME")) {
    history_file_ = std::string(home) + "/." + name + "_history";
    read_history(history_file_.c_str());
  }
}

Prompt::~Prompt() {
  rl_attempted_completion_function = nullptr;
  active_prompt = nullptr;
}

std::optional<std::string> Prompt::read() {
  // Only while a line is typed: during a long verb, Ctrl-C ends the program as usual.
  struct sigaction note {};
  struct sigaction before {};
  note.sa_handler = [](int) { interrupted = 1; };
  interrupted = 0;
  sigaction(SIGINT, &note, &before);
  const std::unique_ptr<char, decltype(&std::free)> line(readline(label_.c_str()), std::free);
  sigaction(SIGINT, &before, nullptr);

  if (!line) {
    cli::print("\n");
    return interrupted != 0 ? std::optional<std::string>("") : std::nullopt;
  }
  if (!trim(line.get()).empty()) {
    add_history(line.get());
    if (!history_file_.empty()) write_history(history_file_.c_str());
  }
  return line.get();
}

char** Prompt::complete(const char* partial, int start, int /*end*/) {
  rl_attempted_completion_over = 1;  // No file names.
  const std::string_view before = std::string_view(rl_line_buffer).substr(0, start);
  active_prompt->matches_ = active_prompt->completer_(before, partial);
  return rl_completion_matches(partial, next_match);
}

// libedit frees each.
char* Prompt::next_match(const char* /*partial*/, int index) {
  const std::vector<std::string>& matches = active_prompt->matches_;
  return static_cast<std::size_t>(index) < matches.size() ? strdup(matches[index].c_str())
                                                          : nullptr;
}

}  // namespace psched::commands
