#include "psched/launch/mpiexec/command_line.h"

#include <utility>

#include "config/error.h"
#include "config/text.h"
#include "psched/launch/mpiexec/option_table.h"

namespace psched::mpiexec {
namespace {

std::string_view undashed(std::string_view name) {
  return name.substr(name.starts_with("--") ? 2 : 1);
}

const Option& option_named(std::string_view name) {
  std::vector<std::string> known;
  for (const Option& option : options()) {
    for (const std::string_view each : split_blanks(option.names)) {
      if (undashed(each) == undashed(name)) return option;
      if (option.fate == Option::honoured) known.emplace_back(each);
    }
  }
  const std::optional<std::string> meant = closest(name, known);
  throw UsageError("unknown option '{}'{}", excerpt(name),
                   meant ? " (did you mean " + *meant + "?)" : "");
}

void carry_out(const Option& option, const Use& use) try {
  if (option.fate == Option::honoured) option.apply(use);
  if (option.fate == Option::ignored) use.warn(fmt::format("is ignored: {}", option.text));
} catch (const Error& error) {
  throw UsageError("{}: {}", use.name, error.what());
}

class JobReader {
 public:
  JobReader(std::span<const std::string> words, const Surroundings& around)
      : words_(words), around_(around) {}

  Job read() && {
    for (;; take()) {
      // Both MPIs apply the first program's mapping and binding to all of them.
      job_.programs.push_back(
          {.placement = job_.programs.empty() ? Placement{} : job_.programs.front().placement});
      read_options();
      if (job_.help || job_.version) return std::move(job_);
      read_program();
      if (words_.empty()) break;
    }
    const char* timeout = around_.getenv("MPIEXEC_TIMEOUT");
    if (!job_.timeout && timeout != nullptr && *timeout != '\0') {
      carry_out(option_named("--timeout"), {job_, around_, "MPIEXEC_TIMEOUT", timeout});
    }
    return std::move(job_);
  }

 private:
  std::string_view take() { return std::exchange(words_, words_.subspan(1))[0]; }

  void read_options() {
    while (!words_.empty() && words_[0].size() > 1 && words_[0][0] == '-') {
      const std::string_view word = take();
      if (word == "--") return;
      read_option(word);
      if (job_.help || job_.version) return;
    }
  }

  void read_option(std::string_view word) {
    const std::string_view name = word.substr(0, word.find('='));
    const Option& option = option_named(name);
    if (option.fate == Option::refused) {
      throw UsageError("{} cannot be honoured: {}", name, option.text);
    }
    const auto missing = [&] {
      return UsageError("{0} needs a value, as in '{0} {1}'", name, option.values);
    };
    const auto take_value = [&] {
      if (words_.empty()) throw missing();
      return take();
    };
    const std::size_t wanted = split_blanks(option.values).size();
    const bool attached = name.size() < word.size();
    if (attached && wanted == 0) throw UsageError("{} takes no value", name);

    Use use{job_, around_, name};
    if (wanted > 0) {
      use.value = attached ? word.substr(name.size() + 1) : take_value();
      if (trim(use.value).empty() || use.value == ":") throw missing();
    }
    if (wanted == 2) {
      // Hydra takes NAME=VALUE for the two.
      const std::size_t equals = use.value.find('=');
      use.second_value =
          equals == std::string_view::npos ? take_value() : use.value.substr(equals + 1);
      use.value = use.value.substr(0, equals);
    }
    carry_out(option, use);
  }

  void read_program() {
    std::vector<std::string>& argv = job_.programs.back().argv;
    while (!words_.empty() && words_[0] != ":") argv.emplace_back(take());
    if (argv.empty()) {
      throw UsageError("no program to launch{}", job_.programs.size() > 1 ? " after ':'" : "");
    }
  }

  std::span<const std::string> words_;  // Those not yet read.
  const Surroundings& around_;
  Job job_;
};

}  // namespace

Job read_job(std::span<const std::string> words, const Surroundings& around) {
  return JobReader(words, around).read();
}

}  // namespace psched::mpiexec
