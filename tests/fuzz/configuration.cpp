// psched.conf.
#include "config/parameters.h"
#include "fuzz.h"

void psched::fuzz::exercise(std::string_view input) {
  Settings settings;
  try {
    apply_configuration(settings, input, "psched.conf");
  } catch (const Error&) {
    require(settings == Settings(), "a bad file changes nothing");
    throw;
  }
  for (const Parameter& shown : list_parameters(settings)) {
    if (shown.value == shown.default_value) continue;
    Settings again = settings;
    without_error([&] { set_parameter(again, shown.path, shown.value); });
    require(again == settings, "setting a parameter to what it shows changes nothing");
  }
}
