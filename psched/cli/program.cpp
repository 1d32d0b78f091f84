#include "psched/cli/program.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <iostream>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "config/version.h"

namespace psched::cli {

Target::Target(std::string& text) : take_([&text](const std::string& value) { text = value; }) {}

Target::Target(std::optional<std::string>& text)
    : take_([&text](const std::string& value) { text = value; }) {}

Target::Target(std::vector<std::string>& list)
    : take_([&list](const std::string& value) { list.push_back(value); }) {}

Option& Option::required() {
  is_required = true;
  return *this;
}

Option& Option::repeated() {
  is_repeated = true;
  return *this;
}

void Command::flag(std::string names, bool& given, std::string help) {
  options_.push_back({.names = std::move(names), .help = std::move(help), .given = &given});
}

Option& Command::option(std::string names, std::string value_name, Target target,
                        std::string help) {
  return options_.emplace_back(
      Option{std::move(names), std::move(value_name), std::move(help), std::move(target)});
}

Option& Command::positional(std::string name, Target target, std::string help) {
  return option(std::move(name), "", std::move(target), std::move(help));
}

Command& Command::subcommand(std::string name, std::string summary) {
  return subcommands_.emplace_back(std::move(name), std::move(summary));
}

// Tells CLI11 of a program's options, and has it fill them in.
class Parser {
 public:
  explicit Parser(Command& program) : app_(program.summary_, program.name_) {
    app_.formatter(std::make_shared<PlainHelp>());
    app_.set_help_flag("-h,--help", "Print this help and exit");
    app_.set_version_flag("--version", fmt::format("{} {}", program.name_, version()),
                          "Print the version and exit");
    declare(program, app_);
  }

  // False if the arguments only asked for help or the version, which has then been printed.
  bool parse(std::vector<std::string> arguments) {
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
      return true;
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return false;
    } catch (const CLI::ParseError& error) {
      throw UsageError("{}", explain(error));
    }
  }

 private:
  class PlainHelp : public CLI::Formatter {
    std::string make_option_opts(const CLI::Option* option) const override {
      const std::string value = option->get_type_name();
      return (value.empty() ? "" : " " + value) + (option->get_expected_max() > 1 ? "..." : "");
    }
    std::string make_option_name(const CLI::Option* option, bool positional) const override {
      return CLI::detail::find_and_replace(Formatter::make_option_name(option, positional), ",",
                                           ", ");
    }
    // With their options, so that one --help, and the man page that is made of it, tells all.
    std::string make_subcommands(const CLI::App* app, CLI::AppFormatMode mode) const override {
      std::string text = Formatter::make_subcommands(app, mode);
      for (const CLI::App* child : app->get_subcommands({})) {
        const auto options = child->get_options(
            [child](const CLI::Option* option) { return option != child->get_help_ptr(); });
        if (!options.empty()) text += make_group("With " + child->get_name(), false, options);
      }
      return text;
    }
  };

  static void declare(Command& command, CLI::App& app) {
    app.footer(command.footer_);
    for (const Option& option : command.options_) declare(option, app);
    for (Command& child : command.subcommands_) {
      CLI::App* branch = app.add_subcommand(child.name_, child.summary_);
      branch->callback([&child] { child.chosen_ = true; });
      declare(child, *branch);
      app.require_subcommand(1);
    }
  }

  static void declare(const Option& option, CLI::App& app) {
    if (!option.target) {
      app.add_flag_callback(
          option.names, [&option] { *option.given = true; }, option.help);
      return;
    }
    const CLI::callback_t take = [&option](const CLI::results_t& values) {
      deliver(option, values);
      return true;
    };
    CLI::Option* added = app.add_option(option.names, take, option.help);
    added->type_name(option.value_name)->required(option.is_required)->take_all();
    if (option.is_repeated && added->get_positional()) added->expected(1, -1)->allow_extra_args();
  }

  static void deliver(const Option& option, const CLI::results_t& values) {
    const std::string_view name = split(option.names, ',').back();
    if (values.size() > 1 && !option.is_repeated) {
      throw UsageError("{} is given more than once", name);
    }
    try {
      for (const std::string& value : values) (*option.target)(value);
    } catch (const Error& error) {
      throw UsageError("{}: {}", name, error.what());
    }
  }

  // A stray argument is the likelier cause of whatever else CLI11 then misses.
  std::string explain(const CLI::ParseError& error) const {
    const std::vector<std::string> strays = app_.remaining(true);
    if (strays.empty()) return error.what();
    const std::string& stray = strays.front();
    const std::optional<std::string> meant = closest(stray, known_words());
    return fmt::format(
        "{} '{}'{}", stray.starts_with('-') ? "unknown option" : "unexpected argument",
        excerpt(stray), meant && stray.size() > 2 ? " (did you mean " + *meant + "?)" : "");
  }

  std::vector<std::string> known_words() const {
    const std::vector<CLI::App*> chosen = app_.get_subcommands();
    const CLI::App& app = chosen.empty() ? app_ : *chosen.front();
    std::vector<std::string> words;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
    }
    for (const CLI::App* child : app.get_subcommands({})) words.push_back(child->get_name());
    return words;
  }

  CLI::App app_;
};

namespace {

// CLI11 would take the next argument as the value of "--name=".
std::vector<std::string> with_empty_values_apart(std::vector<std::string> arguments) {
  for (auto at = arguments.begin(); at != arguments.end() && *at != "--"; ++at) {
    if (at->starts_with("--") && at->find('=') == at->size() - 1) {
      at->pop_back();
      at = arguments.insert(at + 1, "");
    }
  }
  return arguments;
}

void flush_output() {
  if (std::fflush(stdout) != 0) throw_errno("cannot write to standard output");
  if (std::ferror(stdout) != 0 || !std::cout) throw Error("cannot write to standard output");
}

}  // namespace

int Program::run(int argc, const char* const* argv, const std::function<int()>& body) {
  return run({argv + std::min(argc, 1), argv + argc}, body);
}

int Program::run(std::vector<std::string> arguments, const std::function<int()>& body) {
  try {
    const bool goes_on = Parser(*this).parse(with_empty_values_apart(std::move(arguments)));
    const int status = goes_on ? body() : 0;
    flush_output();
    return status;
  } catch (const UsageError& error) {
    warn(fmt::format("{}; see '{} --help'", error.what(), name()));
    return usage_status;
  } catch (const std::exception& error) {
    warn(error.what());
    return failure_status;
  }
}

void Program::warn(std::string_view text) const {
  // Paths and CLI11's own messages come whole. The cause is at a message's end, so that stays.
  constexpr std::size_t kKeptAtEachEnd = 300;
  for (const std::string_view line : split(text, '\n')) {
    const std::string shown = line.size() <= 2 * kKeptAtEachEnd
                                  ? std::string(line)
                                  : fmt::format("{}...{}", line.substr(0, kKeptAtEachEnd),
                                                line.substr(line.size() - kKeptAtEachEnd));
    std::cerr << fmt::format("{}: {}\n", name(), printable(shown));
  }
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) {
    throw_errno("cannot write to standard output");
  }
  flush_output();
}

}  // namespace psched::cli
