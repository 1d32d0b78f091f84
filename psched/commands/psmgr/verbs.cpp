#include "psched/commands/psmgr/verbs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <climits>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/client/connection.h"
#include "psched/commands/common/arguments.h"
#include "psched/commands/common/table.h"
#include "psched/commands/common/times.h"
#include "psched/protocol/task_names.h"

namespace psched::commands {
namespace {

// The words after the verb.
struct Arguments {
  Words words;
  WallTime now;

  const std::string& operator[](std::size_t at) const { return words.at(at); }
  std::string or_else(std::string_view absent) const {
    return words.empty() ? std::string(absent) : words.front();
  }
  // Its apid is filled in for each application that the first word turns out to name.
  Instruction aimed(protocol::ToDaemon request) const {
    JobName name = parse_job_name(words.front());
    Instruction instruction{.request = std::move(request), .job = std::move(name)};
    aim(*instruction.request, instruction.job->apid().value_or(Apid{}));
    return instruction;
  }
};

struct Verb {
  std::string_view name;
  std::string_view operands;  // As help shows them; the count follows from them too.
  std::string_view help;
  Instruction (*parse)(const Arguments&);
};

Instruction parse_reserve(const Arguments& args) {
  const WallTime start = parse_time(args[2], args.now, Tense::future);
  return {protocol::Book{args[0], parse_nodes(args[1]), start, start + parse_duration(args[3])}};
}

Instruction parse_resize(const Arguments& args) {
  const auto pes = same_letters(args[1], "auto") ? 0 : parse_integer(args[1], 1, kMaxId + 1);
  return args.aimed(protocol::Resize{.pes = static_cast<unsigned>(pes)});
}

Instruction parse_reload(const Arguments& args) {
  if (!same_letters(args.or_else("limits"), "limits")) {
    throw Error("only the limits can be reloaded; write 'reload limits'");
  }
  return {protocol::Command{protocol::Order::reload_limits}};
}

template <protocol::JobOrder order>
Instruction parse_steer(const Arguments& args) {
  return {.request = protocol::SteerJob{.order = order}, .job = parse_job_name(args[0])};
}

// Jobs and reservations are numbered from one sequence.
Instruction parse_release(const Arguments& args) {
  Instruction instruction = parse_steer<protocol::JobOrder::release>(args);
  if (const std::optional<Apid> id = parse_job_name(args[0]).apid()) {
    instruction.otherwise = protocol::Release{static_cast<ResId>(number(*id))};
  }
  return instruction;
}

Instruction parse_requeue(const Arguments& args) {
  if (args.words.size() == 1) return parse_steer<protocol::JobOrder::requeue>(args);
  if (same_letters(args[1], "failed")) return parse_steer<protocol::JobOrder::requeue_failed>(args);
  throw Error("'{}' is not 'failed', the only word that may follow", excerpt(args[1]));
}

int parse_priority(const std::string& text) {
  return static_cast<int>(parse_integer(text, INT_MIN, INT_MAX));
}

constexpr std::array kJobFields{"name",  "time",      "throttle",     "priority",
                                "after", "after-any", "after-failure"};

Instruction parse_update(const Arguments& args) {
  using enum protocol::After;
  const std::string field = lowered(args[1]);
  const std::string& value = args[2];
  const bool is_none = same_letters(value, "none") || same_letters(value, "unlimited");
  protocol::AmendJob request;
  if (field == "name") {
    request.name = value;
  } else if (field == "time") {
    request.time = is_none ? Duration() : parse_duration(value);
  } else if (field == "throttle") {
    request.throttle = is_none ? 0 : parse_integer(value, 0, INT_MAX);
  } else if (field == "priority") {
    request.priority = parse_priority(value);
  } else if (std::ranges::count(kJobFields, field) > 0) {
    const protocol::After after = field == "after" ? success : field == "after-any" ? end : failure;
    request.dependencies.emplace();
    for (protocol::TaskRef& ref :
         is_none ? std::vector<protocol::TaskRef>() : protocol::parse_task_refs(value))
      request.dependencies->push_back({after, std::move(ref)});
  } else {
    throw Error("'{}' is not one of {}", excerpt(args[1]), fmt::join(kJobFields, ", "));
  }
  return {.request = request, .job = parse_job_name(args[0])};
}

Instruction for_one_or_all(const Arguments& args, protocol::ToDaemon request) {
  return same_letters(args[0], "all") ? Instruction{std::move(request)}
                                      : args.aimed(std::move(request));
}

Instruction parse_checkpoint(const Arguments& args) {
  const bool stop = args.words.size() > 1;
  if (stop && !same_letters(args[1], "stop"))
    throw Error("'{}' is not 'stop', the only word that may follow", excerpt(args[1]));
  return for_one_or_all(args, protocol::Checkpoint{.stop = stop});
}

Instruction parse_help(const Arguments& args);

using A = const Arguments&;
using I = Instruction;

constexpr std::array kVerbs{
    Verb{"get", "PATH", "Print a parameter's value",
         [](A args) {
           return I{protocol::ListParameters{args[0], true}};
         }},
    Verb{"list", "[PATH]", "Show values, defaults and meanings",
         [](A args) {
           return I{protocol::ListParameters{args.or_else("/"), false}};
         }},
    Verb{"set", "PATH VALUE", "Change a parameter",
         [](A args) {
           return I{protocol::SetParameter{args[0], args[1]}};
         }},
    Verb{"new", "TYPE PATH VALUE", "As set, and check the parameter's type",
         [](A args) {
           return I{protocol::SetParameter{args[1], args[2], args[0]}};
         }},
    Verb{"unset", "PATH", "Go back to the configured value",
         [](A args) { return I{protocol::SetParameter{args[0]}}; }},
    Verb{"suspend", "APID", "Give an application no slices",
         [](A args) { return args.aimed(protocol::Suspend{.on = true}); }},
    Verb{"resume", "APID", "Give it slices again",
         [](A args) { return args.aimed(protocol::Suspend{.on = false}); }},
    Verb{"migrate", "APID NIDS", "Move it, with its memory, to these nodes",
         [](A args) { return args.aimed(protocol::Migrate{.nodes = parse_nodes(args[1])}); }},
    Verb{"checkpoint", "APID|all [stop]", "Save its image; all stops all, for a shutdown",
         parse_checkpoint},
    Verb{"restart", "APID|all", "Bring back what a checkpoint has stopped",
         [](A args) { return for_one_or_all(args, protocol::Restart{}); }},
    Verb{"prime", "APID", "Run it without slicing",
         [](A args) { return args.aimed(protocol::Prime{.on = true}); }},
    Verb{"unprime", "APID", "Slice it like any other again",
         [](A args) { return args.aimed(protocol::Prime{.on = false}); }},
    Verb{"priority", "APID N", "Set its priority; higher goes first",
         [](A args) {
           return args.aimed(protocol::Prioritize{.priority = parse_priority(args[1])});
         }},
    Verb{"resize", "APID N|auto", "Fix a malleable application's PEs, or free them", parse_resize},
    Verb{"reserve", "USER NIDS START LENGTH", "Keep nodes for a user, as in: ann 0-3 14:00 2h",
         parse_reserve},
    Verb{"hold", "JOB", "Start no more of a detached job's tasks",
         parse_steer<protocol::JobOrder::hold>},
    Verb{"release", "JOB|RESID", "Let a held job go on, or end a reservation", parse_release},
    Verb{"requeue", "JOB [failed]", "Run its running tasks again, or those that failed",
         parse_requeue},
    Verb{"update", "JOB FIELD VALUE", "Change its name, time, throttle, priority or after",
         parse_update},
    Verb{"reload", "[limits]", "Read /Global/LimitsFile again", parse_reload},
    Verb{"shutdown", "", "Stop the daemon, and wait until it has gone",
         [](A) { return I{protocol::Command{protocol::Order::shutdown}}; }},
    Verb{"help", "[VERB]", "List the verbs", parse_help},
    Verb{"quit", "", "Leave psmgr; so does exit", [](A) { return I{.quits = true}; }},
};

Words verb_names() {
  Words names;
  for (const Verb& verb : kVerbs) names.emplace_back(verb.name);
  return names;
}

const Verb* verb_or_null(std::string_view word) {
  const std::string name = same_letters(word, "exit") ? "quit" : lowered(word);
  const auto* verb = std::ranges::find(kVerbs, name, &Verb::name);
  return verb == kVerbs.end() ? nullptr : verb;
}

const Verb& verb_named(std::string_view word) {
  if (const Verb* verb = verb_or_null(word)) return *verb;
  const std::optional<std::string> meant = closest(word, verb_names());
  throw UsageError("'{}' is not a verb ({})", excerpt(word),
                   meant ? "did you mean " + *meant + "?" : "'help' lists them");
}

std::string usage_of(const Verb& verb) {
  return std::string(trim(fmt::format("{} {}", verb.name, verb.operands)));
}

std::string help_line(const Verb& verb) {
  return fmt::format("  {:<31} {}\n", usage_of(verb), verb.help);
}

Instruction parse_help(const Arguments& args) {
  return {.text = args.words.empty() ? verb_summary() : help_line(verb_named(args[0]))};
}

std::string quoted_if_needed(const std::string& value) {
  const bool bare = !value.empty() && value.find(' ') == std::string::npos;
  return bare ? printable(value) : '"' + printable(value) + '"';
}

// A line for each, so that grep finds all of it.
std::string parameter_table(const std::vector<Parameter>& parameters) {
  Table table({{"Path"}, {"Value"}, {"Default"}, {"Meaning"}}, 2);
  for (const Parameter& parameter : parameters) {
    table.add({printable(parameter.path), quoted_if_needed(parameter.value),
               quoted_if_needed(parameter.default_value),
               fmt::format("{} ({}{})", parameter.help,
                           parameter.range.empty() ? parameter.type : parameter.range,
                           parameter.changes_at_run_time ? "" : "; fixed at start")});
  }
  return table.text();
}

Words choices_for(std::string_view operand, const std::vector<Apid>& apids) {
  if (operand == "[VERB]") return verb_names();
  if (operand == "TYPE") return {"int", "float", "bool", "string"};
  if (operand == "[limits]") return {"limits"};
  if (operand == "[failed]") return {"failed"};
  if (operand == "FIELD") return {kJobFields.begin(), kJobFields.end()};
  if (operand == "[stop]") return {"stop"};
  Words choices;
  if (operand == "APID|all") choices = {"all"};
  if (operand.starts_with("APID") || operand == "JOB") {
    for (const Apid apid : apids) choices.push_back(std::to_string(number(apid)));
  } else if (operand == "PATH" || operand == "[PATH]") {
    for (const Parameter& parameter : declared_parameters()) choices.push_back(parameter.path);
  }
  return choices;
}

// Cuts "because WORDS..." off, and returns the words. The word counts only after the operands that
// must be there, so that it can still be a value or a user's name.
std::optional<std::string> take_because(Words& words, std::size_t least, std::size_t most) {
  if (words.size() <= most) return std::nullopt;
  for (std::size_t at = least; at <= most; ++at) {
    if (!same_letters(words[at], "because")) continue;
    const Words reason(words.begin() + static_cast<std::ptrdiff_t>(at) + 1, words.end());
    if (reason.empty()) throw UsageError("'because' needs a reason after it");
    words.resize(at);
    return joined(reason, " ");
  }
  return std::nullopt;
}

// False if the request has no place for one.
bool give_reason(protocol::ToDaemon& request, const std::string& reason) {
  return std::visit(
      [&](auto& message) {
        if constexpr (requires { message.reason = reason; }) {
          message.reason = reason;
          return true;
        } else {
          return false;
        }
      },
      request);
}

}  // namespace

void aim(protocol::ToDaemon& request, Apid apid) {
  std::visit(
      [apid](auto& message) {
        if constexpr (requires { message.apid = apid; }) message.apid = apid;
      },
      request);
}

Instruction parse_instruction(const Words& words, WallTime now, const std::string& reason) {
  const Verb& verb = verb_named(words.front());
  Arguments args{{words.begin() + 1, words.end()}, now};
  const std::size_t most = split_blanks(verb.operands).size();
  const std::size_t least = most - std::ranges::count(verb.operands, '[');
  const std::optional<std::string> because = take_because(args.words, least, most);
  if (args.words.size() < least || args.words.size() > most) {
    throw UsageError("too {} words for '{}'", args.words.size() < least ? "few" : "many",
                     usage_of(verb));
  }
  try {
    Instruction instruction = verb.parse(args);
    const std::string why = instruction.request ? parse_reason(because.value_or(reason)) : "";
    const bool given = instruction.request && give_reason(*instruction.request, why);
    if (instruction.otherwise) instruction.otherwise->reason = why;
    if (because && !given) throw Error("it changes nothing, and so takes no 'because'");
    return instruction;
  } catch (const Error& error) {
    throw UsageError("{}: {}", verb.name, error.what());
  }
}

std::string describe_reply(const protocol::ToDaemon& request, const protocol::FromDaemon& reply) {
  if (const auto* failure = std::get_if<protocol::Failure>(&reply)) throw client::Refusal(*failure);
  if (const auto* done = std::get_if<protocol::Done>(&reply)) {
    Lines lines;
    for (const std::string_view line : split(trim(done->text), '\n')) {
      lines.push_back(printable(line));
    }
    return text_of(lines);
  }
  if (const auto* found = std::get_if<protocol::Parameters>(&reply)) {
    const bool one = std::get<protocol::ListParameters>(request).exact;
    return one ? printable(found->parameters.at(0).value) + '\n'
               : parameter_table(found->parameters);
  }
  if (const auto* reserved = std::get_if<protocol::Reserved>(&reply)) {
    const auto& asked = std::get<protocol::Book>(request);
    return fmt::format("reservation {} keeps nodes {} for {} from {} to {}\n", reserved->id,
                       format_ids(asked.nodes), printable(asked.user), local_time(asked.start),
                       local_time(asked.end));
  }
  if (const auto* released = std::get_if<protocol::Released>(&reply)) {
    if (released->claims == 0) return "";
    return fmt::format("it goes when its {} ended\n",
                       released->claims == 1 ? "application has" : "applications have");
  }
  if (std::holds_alternative<protocol::Restarted>(reply)) return "";
  throw Error("the daemon sent an answer that does not fit the question");
}

std::string verb_summary() {
  std::string text;
  for (const Verb& verb : kVerbs) text += help_line(verb);
  return text;
}

Words completions(const Words& before, std::string_view partial, const std::vector<Apid>& apids) {
  Words choices;
  if (before.empty()) {
    choices = verb_names();
  } else if (const Verb* verb = verb_or_null(before.front())) {
    const std::vector<std::string_view> operands = split_blanks(verb->operands);
    if (before.size() <= operands.size()) choices = choices_for(operands[before.size() - 1], apids);
  }
  std::erase_if(choices, [partial](std::string_view choice) {
    return !same_letters(choice.substr(0, partial.size()), partial);
  });
  return choices;
}

}  // namespace psched::commands
