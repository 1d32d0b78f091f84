#include "psched/slurm_commands/options.h"

#include <fmt/ranges.h>
#include <getopt.h>

#include <algorithm>
#include <deque>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/process.h"
#include "psched/slurm_commands/environment.h"

namespace psched::slurm_commands {
namespace {

struct Named {
  const Option& option;
  std::string_view name;

  bool needs_value() const { return !option.value.empty() && !option.may_lack_value(); }
};

Named option_named(std::string_view typed, const Options& options) {
  std::vector<Named> matches;
  std::vector<std::string_view> names;
  for (const Option& option : options) {
    for (const std::string_view name : split_blanks(option.names)) {
      if (name == typed) return {option, name};
      if (typed.size() <= 2 || !name.starts_with(typed)) continue;
      if (matches.empty() || &matches.back().option != &option) matches.push_back({option, name});
      names.push_back(name);
    }
  }
  if (matches.empty()) throw UsageError("unknown option '{}'", excerpt(typed));
  if (matches.size() > 1) throw UsageError("{} could be {}", typed, fmt::join(names, " or "));
  return matches.front();
}

void record(const Named& named, std::string_view value, Arguments& arguments) {
  const Option& option = named.option;
  if (option.treatment == Option::refused)
    throw UsageError("{} cannot be honoured: {}", named.name, option.help);
  const bool asks_for_nothing =
      value == "0" || value.ends_with(":0") || same_letters(value, "none");
  if (option.treatment == Option::warned && !asks_for_nothing)
    arguments.warn_ignored(named.name, option.help);
  const std::string_view from_key = option.names.substr(option.names.find("--"));
  arguments.given.push_back({from_key.substr(0, from_key.find(' ')), std::string(value)});
}

// getopt_long's tables. A long option's code is its index among the options, after kFirstLong.
struct GetoptTables {
  static constexpr int kFirstLong = 256;

  GetoptTables(const Options& options, Operands operands)
      : letters(operands == Operands::anywhere ? "-:" : "+:") {
    for (int code = kFirstLong; const Option& each : options) {
      const int argument = each.value.empty()      ? no_argument
                           : each.may_lack_value() ? optional_argument
                                                   : required_argument;
      for (const std::string_view name : split_blanks(each.names)) {
        if (name.starts_with("--")) {
          long_options.push_back({names.emplace_back(name).c_str() + 2, argument, nullptr, code});
        } else {
          letters.append(name.substr(1)).append(argument, ':');
        }
      }
      ++code;
    }
    long_options.emplace_back();
  }

  std::string letters;
  std::deque<std::string> names;
  std::vector<option> long_options;
};

// getopt_long has stopped at `word`, and says no more than that.
[[noreturn]] void complain_of(std::string_view word, bool lacks_value, const Options& options) {
  const bool is_letter = optopt != 0 && optopt < GetoptTables::kFirstLong;
  const std::string typed(is_letter ? std::string{'-', static_cast<char>(optopt)}
                                    : word.substr(0, word.find('=')));
  const Named named = option_named(typed, options);
  if (!lacks_value) throw UsageError("{} takes no value", named.name);
  throw UsageError("{0} needs a value, as in '{0} {1}'", named.name, named.option.value);
}

std::string describe_option(const Option& option) {
  constexpr std::size_t kMargin = 30;
  std::string names = fmt::format("  {}", fmt::join(split_blanks(option.names), ", "));
  if (option.may_lack_value()) {
    names += fmt::format("[={}", option.value.substr(1));
  } else if (!option.value.empty()) {
    names += fmt::format(" {}", option.value);
  }
  if (names.size() + 2 > kMargin)
    return fmt::format("{}\n{:{}}{}\n", names, "", kMargin, option.help);
  return fmt::format("{:{}}{}\n", names, kMargin, option.help);
}

}  // namespace

std::string_view Arguments::latest(std::initializer_list<std::string_view> keys) const {
  const auto found = std::find_if(given.rbegin(), given.rend(), [&](const Given& each) {
    return std::ranges::count(keys, each.key) > 0;
  });
  return found == given.rend() ? "" : found->key;
}

std::string Arguments::text(std::string_view key, std::string_view otherwise) const {
  for (const Given& each : given) {
    if (each.key == key) otherwise = each.value;
  }
  return std::string(otherwise);
}

Words Arguments::list(std::string_view key) const {
  Words items;
  for (const Given& each : given) {
    if (each.key != key) continue;
    for (const std::string_view item : split(each.value, ',')) {
      if (!trim(item).empty()) items.emplace_back(trim(item));
    }
  }
  return items;
}

void Arguments::warn_ignored(std::string_view option, std::string_view why) {
  warnings.push_back(fmt::format("{} is ignored: {}", option, why));
}

void Arguments::fall_back_on(const Arguments& defaults) {
  given.insert(given.begin(), defaults.given.begin(), defaults.given.end());
  warnings.insert(warnings.begin(), defaults.warnings.begin(), defaults.warnings.end());
}

Arguments parse_arguments(std::span<const std::string> words, const Options& options,
                          Operands operands) {
  const GetoptTables tables(options, operands);
  Words line{""};
  line.insert(line.end(), words.begin(), words.end());
  const std::vector<char*> argv = kernel::pointers_to(line);
  Arguments found;
  optind = 0;
  for (int code = 0, index = 0;
       (code = getopt_long(static_cast<int>(line.size()), argv.data(), tables.letters.c_str(),
                           tables.long_options.data(), &index)) != -1;) {
    if (code == '?' || code == ':') complain_of(line[optind - 1], code == ':', options);
    const std::string value = optarg != nullptr ? optarg : "";
    if (code == 1) {
      found.operands.push_back(value);
    } else {
      const std::string letter{'-', static_cast<char>(code)};
      record(option_named(code < GetoptTables::kFirstLong ? letter : tables.names[index], options),
             value, found);
    }
  }
  found.operands.insert(found.operands.end(), line.begin() + optind, line.end());
  return found;
}

Arguments parse_variables(const Words& environment, std::span<const OptionVariable> variables,
                          const Options& options) {
  Arguments found;
  for (const auto& [name, option] : variables) {
    const std::optional<std::string> value = value_in(environment, name);
    if (!value) continue;
    const Named named = option_named(option, options);
    const bool is_off = named.option.value.empty() ? *value == "0" || same_letters(*value, "no")
                                                   : value->empty() && named.needs_value();
    if (!is_off) record({named.option, name}, *value, found);
  }
  return found;
}

std::string describe_options(const Options& options) {
  std::string text;
  for (const auto& [treatment, heading] :
       {std::pair{Option::honoured, "Options"},
        {Option::needless, "Accepted, with no effect on one host"},
        {Option::warned, "Ignored, with a warning"},
        {Option::refused, "Refused"}}) {
    std::string section;
    for (const Option& option : options) {
      if (option.treatment == treatment) section += describe_option(option);
    }
    if (!section.empty()) text += fmt::format("\n{}:\n{}", heading, section);
  }
  return text;
}

}  // namespace psched::slurm_commands
