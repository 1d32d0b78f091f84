#include "psched/launch/mpiexec/hosts.h"

#include <system_error>

#include "config/error.h"
#include "config/text.h"

namespace psched::mpiexec {
namespace {

bool is_this_host(std::string_view name, std::string_view own) {
  const auto short_name = [](std::string_view host) { return host.substr(0, host.find('.')); };
  return name == "127.0.0.1" || same_letters(short_name(name), "localhost") ||
         same_letters(short_name(name), short_name(own));
}

// The slots of "HOST" or "HOST:SLOTS".
unsigned local_slots(std::string_view entry, const Surroundings& around) {
  if (entry == "::1") return 1;
  const std::vector<std::string_view> fields = split(entry, ':');
  if (fields.empty()) throw Error("a host's name is empty");
  if (!is_this_host(fields[0], around.host)) {
    throw Error("'{}' is not this host ({}), and psched launches on one host; leave it out",
                excerpt(fields[0]), around.host);
  }
  return fields.size() > 1 ? parse_count(fields[1]) : 1;
}

}  // namespace

void check_host_list(const Use& use) {
  for (const std::string_view entry : split(use.value, ',')) {
    use.job.slots += local_slots(trim(entry), use.around);
  }
}

void check_host_file(const Use& use) try {
  const std::string content = use.around.read_file(std::string(use.value));
  read_lines(content, use.value, [&](const std::vector<std::string>& words) {
    constexpr std::string_view kSlots = "slots=";
    unsigned slots = local_slots(words[0], use.around);
    for (const std::string& word : words) {
      if (word.starts_with(kSlots)) slots = parse_count(word.substr(kSlots.size()));
    }
    use.job.slots += slots;
  });
} catch (const std::system_error& error) {
  throw Error("{}", error.what());
}

}  // namespace psched::mpiexec
