// Command lines, read by getopt_long's rules from a table.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/error.h"

namespace psched::slurm_commands {

using Words = std::vector<std::string>;

struct Option {
  // `needless`: it cannot matter on one machine.
  enum Treatment : unsigned char { honoured, needless, warned, refused };

  std::string_view names;  // "-J --job-name". Its first long name is its key.
  std::string_view value;  // Empty if it takes none; all in brackets if it may be left out.
  std::string_view help;   // Unless it is honoured: why not.
  Treatment treatment = honoured;

  bool may_lack_value() const { return value.starts_with('[') && value.ends_with(']'); }
};

using Options = std::vector<Option>;

struct Arguments {
  struct Given {
    std::string_view key;
    std::string value;
  };

  std::vector<Given> given;  // A later one overrides an earlier one.
  Words operands;
  Words warnings;

  // Which of these rivals was given last, or nothing.
  std::string_view latest(std::initializer_list<std::string_view> keys) const;
  bool has(std::string_view key) const { return !latest({key}).empty(); }
  std::string text(std::string_view key, std::string_view otherwise = "") const;
  // Every value that it was given, split at commas.
  Words list(std::string_view key) const;

  // Its value as `parse` reads it, with the option's name in any complaint.
  template <class Parse>
  auto read(std::string_view key, Parse parse) const -> std::optional<decltype(parse(""))> try {
    if (!has(key)) return std::nullopt;
    return parse(text(key));
  } catch (const Error& error) {
    throw UsageError("{}: {}", key, error.what());
  }

  void warn_ignored(std::string_view option, std::string_view why);
  // Puts `defaults` under what is here.
  void fall_back_on(const Arguments& defaults);
};

// Whether options may follow an operand, or belong to the program that it names.
enum class Operands : unsigned char { anywhere, end_options };

// Throws UsageError, also for an option that is refused.
Arguments parse_arguments(std::span<const std::string> words, const Options& options,
                          Operands operands);

// A variable that stands for an option.
struct OptionVariable {
  std::string_view name;
  std::string_view option;
};

Arguments parse_variables(const Words& environment, std::span<const OptionVariable> variables,
                          const Options& options);

std::string describe_options(const Options& options);

}  // namespace psched::slurm_commands
