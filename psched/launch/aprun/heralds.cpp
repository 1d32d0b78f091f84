#include "psched/launch/aprun/heralds.h"

#include "config/text.h"
#include "kernel_iface/process.h"
#include "psched/client/mail.h"
#include "psched/launch/aprun/submit.h"

namespace psched::launch {

bool Tidings::add_event(std::string_view word) {
  const std::string event = lowered(trim(word));
  of_begin |= event == "begin" || event == "all";
  of_end |= event == "end" || event == "all";
  of_failure |= event == "fail";
  return event == "begin" || event == "end" || event == "fail" || event == "all" || event == "none";
}

void Tidings::check() const {
  if (!addresses.empty() && (of_begin || of_end || of_failure)) client::mail_command(addresses);
}

void submit_heralds(Apid job, const Tidings& tidings) {
  if (tidings.addresses.empty() && tidings.command.empty()) return;
  const auto submit_one = [&](const char* event, protocol::After after) {
    protocol::JobSpec spec = spec_from_here();
    spec.output = "/dev/null";
    spec.words = {"-q",     "--one-program", kernel::program_directory() + "/apwait",
                  "--tell", event,           fmt::to_string(job)};
    if (!tidings.addresses.empty()) spec.words.push_back("--mail-user=" + tidings.addresses);
    if (!tidings.command.empty()) spec.words.push_back("--notify=" + tidings.command);
    submit(std::move(spec), {.name = fmt::format("tell-{}-of-{}", event, job),
                             .dependencies = {{after, {job}}},
                             .rerun_interrupted = true,
                             .is_herald = true});
  };
  if (tidings.of_begin) submit_one("begin", protocol::After::first_start);
  if (tidings.of_end || tidings.of_failure)
    submit_one(tidings.of_end ? "end" : "fail", protocol::After::end);
}

}  // namespace psched::launch
