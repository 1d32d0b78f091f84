// aprun's options, declared once for the parser and for --help.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "psched/launch/options/command_line.h"

namespace psched::launch {

// What an option may change: the whole line, and the program that it stands before.
struct OptionContext {
  CommandLine& line;
  Segment& segment;
  std::string_view value;
};

struct Option {
  // How often it may be given with different values.
  enum Scope : unsigned char { each_program, once, any_number };

  std::string_view heading;  // Of the group that it opens in --help.
  std::string_view names;    // Separated by blanks. The first identifies it.
  std::string_view value;    // What --help calls its value; empty if it takes none.
  Scope scope = once;
  std::string_view help;
  // Stores the value, or throws Error. Returns it in a form that is the same however it was
  // written, so that a repeated option can be compared.
  std::string (*apply)(OptionContext) = nullptr;
  bool for_job = false;  // It needs --detach or --each, or is one of them.

  std::string_view name() const { return names.substr(0, names.find(' ')); }
};

std::span<const Option> options();
// By its name or an abbreviation. Throws UsageError.
const Option& long_option(std::string_view name);
std::string help_text();

}  // namespace psched::launch
