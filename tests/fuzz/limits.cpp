// The user limits database.
#include "fuzz.h"
#include "limits/database.h"
#include "limits/processors.h"

void psched::fuzz::exercise(std::string_view input) {
  using limits::Domain;
  const auto database = limits::Database::parse(input, "limits");
  for (const Domain domain : {Domain::IA, Domain::BA, Domain::IC, Domain::BC}) {
    const limits::Limits found = database.find(domain, {"alice", {"staff", "big"}}).limits;
    require(limits::ProcessorLimit::of(found).allows({}, 4), "using nothing is always allowed");
    for (const auto& entry : found) {
      const std::string shown = format_amount(entry.first, entry.second.value);
      require(without_error([&] { return parse_amount(entry.first, shown); }) == entry.second.value,
              "a limit reads back as it is shown");
      require(printable(entry.second.source) == entry.second.source, "its source is safe to print");
    }
  }
}
