#include "psched/slurm_commands/environment.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "config/text.h"
#include "kernel_iface/process.h"

namespace psched::slurm_commands {
namespace {

bool starts_with_any(std::string_view entry, std::string_view prefixes) {
  return std::ranges::any_of(split_blanks(prefixes),
                             [entry](std::string_view each) { return entry.starts_with(each); });
}

// At the commas that are outside quotes, which are dropped.
std::vector<std::string> export_items(std::string_view choice) {
  std::vector<std::string> items(1);
  char quote = '\0';
  for (const char letter : choice) {
    if (quote == '\0' ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == '\0' ? letter : '\0';
    } else if (letter == ',' && quote == '\0') {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

bool says(std::string_view choice, std::string_view word) {
  return std::ranges::any_of(export_items(choice),
                             [word](const auto& item) { return same_letters(item, word); });
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  return environment;
}

void replace_own_environment(const Environment& environment) {
  clearenv();
  for (const std::string& entry : environment) {
    if (const std::size_t equals = entry.find('='); equals != std::string::npos)
      setenv(entry.substr(0, equals).c_str(), entry.substr(equals + 1).c_str(), 1);
  }
}

std::optional<std::string> value_in(const Environment& environment, std::string_view name) {
  const std::string start = fmt::format("{}=", name);
  for (const std::string& entry : environment) {
    if (entry.starts_with(start)) return entry.substr(start.size());
  }
  return std::nullopt;
}

void assign(Environment& environment, std::string_view names, std::string_view value) {
  unassign(environment, names);
  for (const std::string_view name : split_blanks(names))
    environment.push_back(fmt::format("{}={}", name, value));
}

void unassign(Environment& environment, std::string_view names) {
  for (const std::string_view name : split_blanks(names)) {
    const std::string start = fmt::format("{}=", name);
    std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(start); });
  }
}

Environment exported(const Environment& environment, std::string_view choice,
                     Precedence precedence) {
  Environment kept = environment;
  if (!says(choice, "ALL"))
    std::erase_if(kept,
                  [](const auto& entry) { return !starts_with_any(entry, "SLURM_ PSCHED_"); });
  for (const std::string& item : export_items(choice)) {
    if (const std::size_t equals = item.find('='); equals != std::string::npos) {
      const std::string name = item.substr(0, equals);
      if (precedence == Precedence::listed || !says(choice, "ALL") || !value_in(kept, name))
        assign(kept, name, item.substr(equals + 1));
    } else if (const auto value = value_in(environment, item)) {
      assign(kept, item, *value);
    }
  }
  return kept;
}

bool needs_login(std::string_view choice) { return !says(choice, "ALL") && !says(choice, "NIL"); }

Environment outside_job(Environment environment) {
  if (!value_in(environment, "SLURM_JOB_ID")) return environment;
  std::erase_if(environment, [](const std::string& entry) {
    return starts_with_any(entry, "SLURM_ SLURMD_ PSCHED_SLURM_") &&
           !starts_with_any(entry, "SLURM_CONF= SLURM_TIME_FORMAT=");
  });
  return environment;
}

void execute(const std::string& program, std::vector<std::string> words, Environment environment) {
  execvpe(program.c_str(), kernel::pointers_to(words).data(),
          kernel::pointers_to(environment).data());
}

}  // namespace psched::slurm_commands
