// psched_mpiexec, also called mpiexec and mpirun: becomes the aprun that its arguments stand for.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "config/error.h"
#include "config/text.h"
#include "config/version.h"
#include "kernel_iface/descriptor.h"
#include "kernel_iface/process.h"
#include "psched/launch/mpiexec/option_table.h"
#include "psched/launch/mpiexec/translation.h"

namespace psched::mpiexec {
namespace {

void say(std::string_view command, std::string_view sentence) {
  kernel::write_all(STDERR_FILENO, fmt::format("{}: {}\n", command, printable(sentence)));
}

int print_and_succeed(const std::string& text) {
  if (!kernel::write_all(STDOUT_FILENO, text)) throw_errno("cannot write to standard output");
  return 0;
}

Surroundings surroundings() {
  return {.getenv = [](const char* name) { return std::getenv(name); },
          .read_file = [](const std::string& path) { return kernel::read_file(path); },
          .host = kernel::host_name()};
}

void read_nothing() {
  close(STDIN_FILENO);
  if (open("/dev/null", O_RDONLY) != STDIN_FILENO) throw_errno("cannot open /dev/null");
}

[[noreturn]] void become_aprun(std::vector<std::string> words) {
  // Scripts take what mpiexec prints for the program's own output.
  const char* resources = std::getenv("APRUN_RESOURCES");
  if (resources == nullptr || *resources == '\0') setenv("APRUN_RESOURCES", "none", 1);

  std::string aprun = kernel::program_directory() + "/aprun";
  std::vector<char*> argv{aprun.data()};
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execv(aprun.c_str(), argv.data());
  throw_errno("cannot run {}", aprun);
}

int run(std::string_view command, const std::vector<std::string>& words) {
  Translation line = translate(words, surroundings());
  if (line.help) return print_and_succeed(help_text(command));
  if (line.version) return print_and_succeed(fmt::format("{} {}\n", command, version()));
  for (const std::string& warning : line.warnings) say(command, warning);
  if (line.no_input) read_nothing();
  if (line.merges_errors) dup2(STDOUT_FILENO, STDERR_FILENO);
  become_aprun(std::move(line.words));
}

}  // namespace
}  // namespace psched::mpiexec

int main(int argc, char** argv) {
  const std::string_view path = argc > 0 ? argv[0] : "mpiexec";
  const std::string_view command = path.substr(path.rfind('/') + 1);
  try {
    return psched::mpiexec::run(command, {argv + std::min(argc, 1), argv + argc});
  } catch (const psched::UsageError& error) {
    psched::mpiexec::say(command, fmt::format("{}; see '{} --help'", error.what(), command));
  } catch (const std::exception& error) {
    psched::mpiexec::say(command, error.what());
  }
  return 1;
}
