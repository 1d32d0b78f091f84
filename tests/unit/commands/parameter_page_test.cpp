// docs/parameters.md is made here, from the declarations.
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "config/parameters.h"
#include "kernel_iface/descriptor.h"

namespace psched::commands {
namespace {

constexpr std::string_view kPageHead = R"(# Parameters

<!-- Made from config/parameters.cpp by: PSCHED_UPDATE_DOCS=1 build/tests/bin/commands_test -->

Set a parameter in psched.conf, with `psched --set PATH=VALUE`, or while the daemon runs:

    psmgr -c "set /Gang/SliceMs 50"
    psmgr -c "unset /Gang/SliceMs"     # back to what the configuration says
    psmgr -c "list /Gang"

psched.conf holds psmgr's own `set PATH VALUE` and `new TYPE PATH VALUE` lines. Paths match in any
letter case.
)";

std::string page_section(const std::string& branch) {
  return fmt::format(
      "\n## {}\n\n| Parameter | Type | Values | Default | Meaning |\n|---|---|---|---|---|\n",
      branch);
}

std::string parameter_page() {
  std::string page(kPageHead);
  std::string branch;
  for (const Parameter& parameter : declared_parameters()) {
    const std::string own = parameter.path.substr(0, parameter.path.rfind('/'));
    if (std::exchange(branch, own) != own) page += page_section(branch);
    const std::string& preset = parameter.default_value;
    page += fmt::format("| `{}` | {} | {} | {} | {}{} |\n", parameter.path, parameter.type,
                        parameter.range, preset.empty() ? "empty" : '`' + preset + '`',
                        parameter.help, parameter.changes_at_run_time ? "" : ". Fixed at start");
  }
  return page;
}

TEST(ParameterPage, IsCurrent) {
  const std::string path = PSCHED_SOURCE_DIR "/docs/parameters.md";
  if (std::getenv("PSCHED_UPDATE_DOCS") != nullptr) std::ofstream(path) << parameter_page();
  EXPECT_EQ(kernel::read_file(path), parameter_page())
      << "run this test again with PSCHED_UPDATE_DOCS=1 to rewrite the page";
}

}  // namespace
}  // namespace psched::commands
