#include "psched/launch/aprun/dry_run.h"

#include <nlohmann/json.hpp>

#include "config/spelling.h"
#include "psched/client/connection.h"
#include "psched/launch/aprun/request.h"
#include "psched/launch/common/warn.h"
#include "psched/protocol/json_codec.h"

namespace psched::launch {
namespace {

using protocol::Json;

// Whatever would stop the launch is a reason, so that `parts` is printed for any line that parses.
gang::FitResult assess(CommandLine& line) {
  try {
    const auto directory = protocol::RunDirectory::find();
    complete_request(line, directory);
    return client::Connection::open_or_start(directory)
        .ask<protocol::Assessment>(protocol::DryRun{line.request, line.oversubscribe},
                                   std::chrono::seconds(30))
        .verdict;
  } catch (const std::runtime_error& error) {
    return {.fit = gang::Fit::never, .reason = error.what()};
  }
}

std::string result_as_json(const CommandLine& line, const gang::FitResult& result) {
  Json parts = Json::array();
  for (const Segment& segment : line.segments) {
    const gang::Part& part = segment.part;
    parts.push_back({{"program", segment.argv.front()},
                     {"pes", part.pes},
                     {"depth", part.depth},
                     {"pes_per_node", part.pes_per_node != 0 ? Json(part.pes_per_node) : Json()}});
  }
  Json pes = Json::array();
  for (const gang::Place& place : result.places) {
    pes.push_back({{"pe", pes.size()}, {"nid", place.nid}, {"cpus", place.cpus}});
  }
  return protocol::dump({{"parts", parts},
                         {"fits", result.fit != gang::Fit::never},
                         {"now", result.fit == gang::Fit::now},
                         {"reason", result.reason},
                         {"pes", pes}}) +
         "\n";
}

std::string result_as_text(const gang::FitResult& result) {
  if (result.fit == gang::Fit::now) return "It fits now.\n" + describe_places(result.places);
  return fmt::format("It would wait: {}.\nOn the empty machine it would go here:\n{}",
                     printable(result.reason), describe_places(result.places));
}

}  // namespace

int dry_run(CommandLine line) {
  const gang::FitResult result = assess(line);
  const bool fits = result.fit != gang::Fit::never;
  if (!fits) warn(result.reason);
  if (fits || line.json) {
    const std::string text = line.json ? result_as_json(line, result) : result_as_text(result);
    if (!kernel::write_all(STDOUT_FILENO, text)) throw_errno("cannot write to standard output");
  }
  return fits ? 0 : 1;
}

std::string describe_places(const gang::Places& places) {
  std::string table = "   PE    NID  CPUs\n";
  for (std::size_t pe = 0; pe < places.size(); ++pe) {
    const gang::Place& place = places[pe];
    table += fmt::format("{:5} {:6}  {}\n", pe, place.nid, format_ids(CpuSet::of(place.cpus)));
  }
  return table;
}

}  // namespace psched::launch
