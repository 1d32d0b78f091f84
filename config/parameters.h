// The parameter tree: Settings by path, as psmgr, psched.conf and --set address them. Paths match
// in any letter case. Whatever throws has changed nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/fields.h"
#include "config/settings.h"

namespace psched {

struct Parameter {
  std::string path;
  std::string type;  // int, float, bool or string.
  std::string value;
  std::string default_value;
  std::string range;  // In words; empty if the type says it all.
  std::string help;
  bool changes_at_run_time = true;

  PSCHED_FIELDS(path, type, value, default_value, range, help, changes_at_run_time)
};

// An unknown path gets a suggestion.
Parameter get_parameter(const Settings& settings, std::string_view path);

// The parameters at or beneath `path`, in the order of their declarations. "/" is all of them.
std::vector<Parameter> list_parameters(const Settings& settings, std::string_view path = "/");

// Every declaration, with NAME standing for a partition's name: the source of the reference page.
std::vector<Parameter> declared_parameters();

// `type` is what `new` named, and must be the declared one; `set` passes none. Setting anything
// beneath /Partition/NAME makes that partition, and giving it no nodes removes it.
void set_parameter(Settings& settings, std::string_view path, std::string_view value,
                   std::string_view type = {});

// "PATH=VALUE", as --set has it.
void assign_parameter(Settings& settings, std::string_view assignment);

// The `new` and `set` lines of a psched.conf. Errors name the file and the line.
void apply_configuration(Settings& settings, std::string_view content, std::string_view name);

}  // namespace psched
