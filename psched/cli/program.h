// The front of every program but aprun: options, --help, --version, and how a failure becomes a
// message and an exit status. It hides CLI11, whose header is slow to compile.
//
//   cli::Program program("psview", "Show the nodes and the applications");
//   bool json = false;
//   program.flag("--json", json, "Print JSON");
//   return program.run(argc, argv, [&] { cli::print(report(json)); return 0; });
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace psched::cli {

// Takes one value from the command line. An Error that it throws is a usage error, and is printed
// after the option's name.
using Take = std::function<void(const std::string& value)>;

// Where a value goes: into a variable, onto the end of a list, or to a function.
class Target {
 public:
  // NOLINTBEGIN(google-explicit-constructor): callers just name the variable.
  Target(std::string& text);
  Target(std::optional<std::string>& text);
  Target(std::vector<std::string>& list);
  template <std::invocable<const std::string&> Function>
  Target(Function take) : take_(std::move(take)) {}
  // NOLINTEND(google-explicit-constructor)

  void operator()(const std::string& value) const { take_(value); }

 private:
  Take take_;
};

struct Option {
  std::string names;  // "-c,--command"; for a positional, "APID".
  std::string value_name;
  std::string help;
  std::optional<Target> target;  // None for a flag.
  bool* given = nullptr;         // A flag's.
  bool is_required = false;
  bool is_repeated = false;

  Option& required();
  // It may come any number of times; otherwise a second one is a usage error.
  Option& repeated();
};

// A program, or one of its subcommands.
class Command {
 public:
  Command(std::string name, std::string summary)
      : name_(std::move(name)), summary_(std::move(summary)) {}

  void flag(std::string names, bool& given, std::string help);
  Option& option(std::string names, std::string value_name, Target target, std::string help);
  Option& positional(std::string name, Target target, std::string help);
  // Once there are any, exactly one must be chosen.
  Command& subcommand(std::string name, std::string summary);
  // Text for the end of --help.
  void footer(std::string text) { footer_ = std::move(text); }

  const std::string& name() const { return name_; }
  // Of a subcommand, while the program's body runs.
  bool chosen() const { return chosen_; }

 private:
  friend class Parser;

  std::string name_;
  std::string summary_;
  std::string footer_;
  std::list<Option> options_;
  std::list<Command> subcommands_;
  bool chosen_ = false;
};

class Program : public Command {
 public:
  using Command::Command;

  int usage_status = 2;
  int failure_status = 1;

  // Parses, calls `body`, and returns the exit status: the body's, or one of the two above after
  // printing "NAME: text" for an exception. Output that could not be written is a failure.
  int run(int argc, const char* const* argv, const std::function<int()>& body);
  int run(std::vector<std::string> arguments, const std::function<int()>& body);

  // Prints "NAME: text" on stderr.
  void warn(std::string_view text) const;
};

// Writes to stdout at once, and throws if that fails.
void print(std::string_view text);

}  // namespace psched::cli
