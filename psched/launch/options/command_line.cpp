#include "psched/launch/options/command_line.h"

#include <algorithm>
#include <map>
#include <span>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/launch/options/option_table.h"

namespace psched::launch {
namespace {

const Option* option_named(std::string_view name) {
  for (const Option& option : options()) {
    for (std::string_view rest = option.names; !rest.empty();) {
      const std::string_view each = rest.substr(0, rest.find(' '));
      if (each == name) return &option;
      rest.remove_prefix(std::min(each.size() + 1, rest.size()));
    }
  }
  return nullptr;
}

// As with getopt_long, a beginning that only one option has will do.
const Option* option_begun(std::string_view name) {
  const Option* begun = nullptr;
  std::string_view in_full;
  for (const Option& option : options()) {
    for (const std::string_view each : split_blanks(option.names)) {
      if (!each.starts_with(name)) continue;
      if (begun != nullptr && begun != &option) {
        throw UsageError("{} could be {} or {}; spell it out", name, in_full, each);
      }
      begun = &option;
      in_full = each;
    }
  }
  return begun;
}

// How many of the letters after a dash name the first option. -cc, -cp, -ss, -sl and -sn look like
// -c and -s with a glued value, as in -ccore=0 and -sslow.
std::size_t name_length(std::string_view letters) {
  if (letters.starts_with("cc")) return letters.starts_with("ccore=") ? 1 : 2;
  if (letters.starts_with("cp") || letters == "ss") return 2;
  if (!letters.starts_with("sl") && !letters.starts_with("sn")) return 1;
  return letters.size() == 2 ||
                 std::string_view("=0123456789").find(letters[2]) != std::string_view::npos
             ? 2
             : 1;
}

class LineParser {
 public:
  LineParser(std::span<const std::string> words, const Getenv& getenv)
      : words_(words), getenv_(getenv) {}

  CommandLine parse() && {
    for (;; words_ = words_.subspan(1)) {
      read_segment();
      if (line_.help || line_.version) return std::move(line_);
      if (line_.segments.size() == 1) apply_defaults();
      check_segment();
      if (words_.empty()) break;
    }
    check_line();
    return std::move(line_);
  }

 private:
  struct Given {
    std::string meaning;
    std::string as_typed;
  };

  void read_segment() try {
    begin_segment();
    read_options();
    if (!line_.help && !line_.version) read_program();
  } catch (const UsageError& error) {
    if (line_.segments.size() == 1 || line_.one_program) throw;
    throw UsageError("{}{}", error.what(), kColonHint);
  }

  void begin_segment() {
    std::erase_if(given_, [](const auto& each) { return each.first->scope != Option::once; });
    Segment next;
    if (!line_.segments.empty()) {
      const Segment& first = line_.segments.front();
      next.part.depth = first.part.depth;
      next.part.pes_per_node = first.part.pes_per_node;
      next.part.memory_per_pe = first.part.memory_per_pe;
      next.huge_pages = first.huge_pages;
      next.binding = first.binding;
      next.directory = first.directory;
    }
    line_.segments.push_back(std::move(next));
  }

  void read_options() {
    while (!words_.empty() && words_[0].size() > 1 && words_[0][0] == '-') {
      const std::string_view word = take();
      if (word == "--") return;
      if (word.starts_with("--")) {
        read_long(word);
      } else {
        read_short(word);
      }
      if (line_.help || line_.version) return;
    }
  }

  void read_long(std::string_view word) {
    const std::string_view name = word.substr(0, word.find('='));
    const Option& option = long_option(name);
    if (name.size() == word.size()) return apply(option, name, take_value(option, name));
    if (option.value.empty()) throw UsageError("{} takes no value", name);
    apply(option, name, word.substr(name.size() + 1));
  }

  void read_short(std::string_view word) {
    if (word == "-np") throw UsageError("unknown option '-np' (did you mean -n?)");
    for (std::string_view letters = word.substr(1); !letters.empty();) {
      const std::string name = fmt::format("-{}", letters.substr(0, name_length(letters)));
      const Option* option = option_named(name);
      if (option == nullptr) throw UsageError("unknown option '{}'", excerpt(word));
      letters.remove_prefix(name.size() - 1);
      if (!option->value.empty() && !letters.empty()) {
        return apply(*option, name, letters.substr(letters[0] == '=' ? 1 : 0));
      }
      apply(*option, name, take_value(*option, name));
    }
  }

  std::string_view take() { return std::exchange(words_, words_.subspan(1))[0]; }

  std::string_view take_value(const Option& option, std::string_view name) {
    if (option.value.empty()) return "";
    if (words_.empty() || words_[0] == ":") {
      throw UsageError("{0} needs a value, as in '{0} {1}'", name, option.value);
    }
    return take();
  }

  void apply(const Option& named, std::string_view name, std::string_view value) {
    const bool x1_exclusive = named.name() == "-m" && same_letters(value, "exclusive");
    const Option& option = x1_exclusive ? *option_named("-F") : named;
    Given now{.as_typed = fmt::format("{} {}", name, excerpt(value))};
    try {
      now.meaning = option.apply({line_, line_.segments.back(), value});
    } catch (const Error& error) {
      throw UsageError("{}: {}", name, error.what());
    }
    const Given& first = given_.try_emplace(&option, now).first->second;
    if (option.scope != Option::any_number && first.meaning != now.meaning) {
      throw UsageError("{} is given twice with different values ('{}' and '{}'); keep one",
                       option.name(), first.as_typed, now.as_typed);
    }
  }

  void read_program() {
    std::vector<std::string>& argv = line_.segments.back().argv;
    while (!words_.empty() && (words_[0] != ":" || line_.one_program)) argv.emplace_back(take());
    if (argv.empty()) {
      throw UsageError("no program to launch{}", line_.segments.size() > 1 ? " after ':'" : "");
    }
    if (argv[0].empty()) throw UsageError("the program's name is empty");
  }

  bool has(std::string_view name) const { return given_.contains(option_named(name)); }

  void apply_defaults() {
    // Sets an option that was not given from a variable that is.
    const auto fall_back = [&](const char* variable, std::string_view name) {
      const char* value = getenv_(variable);
      if (value == nullptr || *value == '\0' || has(name)) return;
      const Option& option = *option_named(name);
      try {
        if (!option.value.empty() || parse_bool(value)) {
          option.apply({line_, line_.segments.back(), value});
        }
      } catch (const Error& error) {
        throw UsageError("{}: {}", variable, error.what());
      }
    };
    fall_back("APRUN_DEFAULT_MEMORY", "-m");
    fall_back("APRUN_WDIR", "--wdir");
    fall_back("APRUN_SYNC_TTY", "-T");
    direct_resources_line();
  }

  void direct_resources_line() {
    const char* value = getenv_("APRUN_RESOURCES");
    const std::string where = lowered(value != nullptr ? value : "");
    if (where == "stdout") {
      line_.resources_to = STDOUT_FILENO;
    } else if (where == "none") {
      line_.resources_to.reset();
    } else if (!where.empty() && where != "stderr") {
      throw UsageError("APRUN_RESOURCES: '{}' is not stdout, stderr or none", excerpt(value));
    }
  }

  void refuse_both(std::string_view one, std::string_view other, std::string_view why) const {
    if (has(one) && has(other)) {
      throw UsageError("{} and {} cannot go together: {}", one, other, why);
    }
  }

  void check_segment() const {
    for (const std::string_view name : {"-n", "-N", "-d", "-m"}) {
      refuse_both("-B", name, "-B takes it from the batch job");
    }
    refuse_both("-L", "-l", "each gives the candidate nodes");
    refuse_both("-cc", "-cp", "each gives the binding");
  }

  void check_line() const {
    std::uint64_t pes = 0;
    for (const Segment& segment : line_.segments) pes += segment.part.pes;
    if (pes > kMaxPes) throw UsageError("{} PEs are too many; the most is {}", pes, kMaxPes);
    const bool malleable = line_.request.least_pes > 0;
    if (line_.segments.size() > 1 && (malleable || line_.from_batch_job)) {
      throw UsageError("{} is for a single program, so ':' cannot go with it",
                       malleable ? "a range of PEs" : "-B");
    }
    if (line_.one_program && line_.segments.size() > 1) {
      throw UsageError("--one-program comes after a ':'; put it before the first program");
    }
    if (malleable && line_.oversubscribe)
      throw UsageError("a range of PEs shrinks to fit, so --oversubscribe cannot go with it");
    if (has("--adapt") && !malleable) throw UsageError("--adapt needs a range, as in -n 1-4");
    if (line_.json && !line_.dry_run) throw UsageError("--json needs --dry-run");
    check_gpus();
    check_job();
  }

  void check_gpus() const {
    refuse_both("--gpus", "--gpus-per-pe", "each gives their number");
    refuse_both("--parkable", "--gpu-mem", "only a whole GPU is lent");
    if (has("--gpus-per-pe") && line_.request.least_pes > 0)
      throw UsageError("--gpus-per-pe needs a fixed number of PEs; give --gpus");
    if (has("--gpu-mem") && line_.request.gpu_count() == 0)
      throw UsageError("--gpu-mem needs a GPU; leave out one of the two options");
    if (has("--parkable") && line_.request.gpu_count() != 1)
      throw UsageError("--parkable needs --gpus 1: the driver cannot park more");
  }

  void check_job() const {
    refuse_both("--detach", "-B", "a detached job is no part of the batch job");
    refuse_both("--each", "-B", "its tasks are no part of the batch job");
    refuse_both("--each", "--array", "the lines are the tasks; --throttle limits them");
    if (has("--null") && !has("--each")) throw UsageError("--null needs --each");
    if (has("--throttle") && !has("--each") && !has("--array"))
      throw UsageError("--throttle needs --each or --array");
    if (line_.job.detach || has("--each")) return;
    for (const auto& [option, given] : given_) {
      if (option->for_job) throw UsageError("{} needs --detach", option->name());
    }
  }

  std::span<const std::string> words_;  // Those not yet read.
  const Getenv& getenv_;
  CommandLine line_;
  std::map<const Option*, Given> given_;
};

}  // namespace

const Option& long_option(std::string_view name) {
  if (const Option* exact = option_named(name)) return *exact;
  if (const Option* begun = option_begun(name)) return *begun;
  std::vector<std::string> known;
  for (const Option& option : options()) {
    for (const std::string_view each : split_blanks(option.names)) known.emplace_back(each);
  }
  const std::optional<std::string> meant = closest(name, known);
  throw UsageError("unknown option '{}'{}", excerpt(name),
                   meant ? " (did you mean " + *meant + "?)" : "");
}

CommandLine parse_command_line(const std::vector<std::string>& words, const Getenv& getenv) {
  return LineParser(words, getenv).parse();
}

}  // namespace psched::launch
