#include "psched/slurm_commands/environment.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "config/text.h"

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

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  return environment;
}

std::optional<std::string> value_in(const Environment& environment, std::string_view name) {
  const std::string start = fmt::format("{}=", name);
  for (const std::string& entry : environment) {
    if (entry.starts_with(start)) return entry.substr(start.size());
  }
  return std::nullopt;
}

void assign(Environment& environment, std::string_view name, std::string_view value) {
  const std::string start = fmt::format("{}=", name);
  std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(start); });
  environment.push_back(start + std::string(value));
}

Environment exported(const Environment& environment, std::string_view choice) {
  const std::vector<std::string> items = export_items(choice);
  const auto says = [&](std::string_view word) {
    return std::ranges::any_of(items,
                               [word](const auto& item) { return same_letters(item, word); });
  };
  Environment kept = environment;
  if (!says("ALL")) {
    // The second list stands in for a login's environment. With its PATH the job finds our srun.
    std::erase_if(kept, [is_bare = says("NIL")](const std::string& entry) {
      return !starts_with_any(entry, "SLURM_ PSCHED_ ALPS_") &&
             (is_bare || !starts_with_any(entry, "PATH= HOME= USER= LOGNAME= SHELL= LANG="));
    });
  }
  for (const std::string& item : items) {
    if (const std::size_t equals = item.find('='); equals != std::string::npos) {
      assign(kept, item.substr(0, equals), item.substr(equals + 1));
    } else if (const auto value = value_in(environment, item)) {
      assign(kept, item, *value);
    }
  }
  return kept;
}

Environment outside_job(Environment environment) {
  if (!value_in(environment, "ALPS_APP_ID")) return environment;
  std::erase_if(environment, [](const std::string& entry) {
    return starts_with_any(entry, "SLURM_ SLURMD_ ALPS_ PSCHED_SLURM_") &&
           !starts_with_any(entry, "SLURM_CONF= SLURM_TIME_FORMAT=");
  });
  return environment;
}

}  // namespace psched::slurm_commands
