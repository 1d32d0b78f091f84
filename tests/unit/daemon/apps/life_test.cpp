#include "psched/daemon/apps/life.h"

#include <gmock/gmock.h>

#include <map>
#include <set>
#include <span>

#include "config/text.h"
#include "kernel_iface/descriptor.h"

namespace psched::daemon {
namespace {

struct Row {
  const char* event;
  const char* from;  // States, with blanks between.
  const char* next;  // "=" for the same.
  const char* actions;
};

#define UNSTARTED \
  "arriving emptying stored posted stalled preparing restoring inviting gathering ready "
#define STARTED "starting running terminating unmanaged "

// Every pair that is not here leaves the state as it is, and does nothing.
const std::vector<Row> kTable{
    {"accepted", "arriving", "posted", "announce_post"},
    {"found_placed", "arriving", "preparing", "make_groups"},
    {"found_running", "arriving gathering", "running", "hand_to_slicer"},
    {"found_outside", "arriving", "unmanaged", "let_run_unsliced"},
    {"placed", "posted", "preparing", "plan_apteam make_groups"},
    {"groups_made", "preparing", "inviting", "invite_shepherd"},
    {"groups_made_for_roots", "preparing", "gathering", "gather_roots"},
    {"shepherd_offered", "inviting", "gathering", "take_shepherd gather_roots"},
    {"shepherd_offered", "stalled", "posted", "take_shepherd let_be_placed"},
    {"aprun_absent", "inviting", "stalled", "requeue"},
    {"gathered", "gathering", "ready", "hand_to_slicer request_first_slice"},
    {"thawed", "ready", "starting", "send_start"},
    {"pes_named", "ready starting", "running", "record_pes"},
    {"pes_named", "preparing gathering running terminating unmanaged", "=", "record_pes"},
    {"image_kept", "arriving running", "emptying", "give_up_places destroy_apteam"},
    {"destroyed", "emptying", "stored", "forget_gang shelve"},
    {"restart", "stored", "posted", ""},
    {"groups_made_for_image", "preparing", "restoring", "restore"},
    {"restored", "restoring", "running", "take_restored hand_to_slicer"},
    {"not_restored", "posted stalled preparing restoring", "emptying",
     "give_up_places destroy_apteam"},
    {"reattached", "inviting stalled", "=", "repeat_invitation"},
    {"reattached", "starting", "=", "send_start"},
    {"reattached", "killing draining awaiting_report", "=", "repeat_reason"},
    {"harmless_signal", STARTED, "=", "deliver_signal"},
    {"fatal_signal", STARTED, "=", "deliver_signal"},
    {"fatal_signal", UNSTARTED, "killing", "tell_cancelled leave_lists destroy_apteam"},
    {"kill_signal", UNSTARTED, "killing", "tell_cancelled leave_lists destroy_apteam"},
    {"kill_signal", STARTED, "killing", "leave_lists destroy_apteam"},
    {"told_to_end", "starting running", "terminating", "begin_grace"},
    {"told_to_end", UNSTARTED "unmanaged", "killing", "give_reason leave_lists destroy_apteam"},
    {"failed", UNSTARTED STARTED, "killing", "give_reason leave_lists destroy_apteam"},
    {"root_ended", UNSTARTED, "killing", "leave_lists destroy_apteam"},
    {"over", UNSTARTED STARTED, "killing", "leave_lists destroy_apteam"},
    {"aprun_gone", UNSTARTED STARTED, "draining", "leave_lists destroy_apteam"},
    {"aprun_gone", "killing", "draining", ""},
    {"aprun_gone", "awaiting_report", "closed", "write_account"},
    {"reported", UNSTARTED STARTED, "draining", "note_report leave_lists destroy_apteam"},
    {"reported", "killing draining", "draining", "note_report"},
    {"reported", "awaiting_report", "closed", "note_report write_account"},
    {"destroyed", "killing", "awaiting_report", "forget_gang"},
    {"destroyed", "draining", "closed", "forget_gang write_account"},
};

template <class Enum>
std::vector<Enum> every() {
  std::vector<Enum> values;
  for (const std::string_view name : names_of(Enum{}))
    values.push_back(enum_named<Enum>(name).value());
  return values;
}

std::string spelt(const Transition& taken) {
  std::string text(name_of(taken.next));
  for (const Action action : taken.actions) text += " " + std::string(name_of(action));
  return text;
}

TEST(Life, EveryPairOfStateAndEventGoesAsTheTableSays) {
  std::map<std::pair<State, Event>, std::string> expected;
  for (const Row& row : kTable) {
    for (const std::string_view from : split_blanks(row.from)) {
      const std::string next(row.next == std::string_view("=") ? from : row.next);
      const std::pair key(enum_named<State>(from).value(), enum_named<Event>(row.event).value());
      EXPECT_TRUE(expected.emplace(key, trim(next + " " + row.actions)).second)
          << from << row.event;
    }
  }
  for (const State state : every<State>()) {
    for (const Event event : every<Event>()) {
      const std::string& wanted =
          expected.try_emplace({state, event}, name_of(state)).first->second;
      EXPECT_EQ(spelt(step(state, event)), wanted) << name_of(state) << " on " << name_of(event);
    }
  }
}

TEST(Life, NoStateOutlastsItsAprunAndItsProcesses) {
  for (const State state : every<State>()) {
    const State next = step(step(state, Event::aprun_gone).next, Event::destroyed).next;
    EXPECT_EQ(name_of(next), "closed") << name_of(state);
  }
}

TEST(Life, TheDiagramHasEveryStateAndOnlyRealTransitions) {
  const std::string page = kernel::read_file(PSCHED_SOURCE_DIR "/docs/architecture.md");
  std::set<State> drawn;
  for (const std::string_view line : split(page, '\n')) {
    const auto words = split_blanks(line);  // "posted --> preparing : placed"
    if (words.size() < 5 || words[1] != "-->") continue;
    const State from = words[0] == "alive" ? State::running : enum_named<State>(words[0]).value();
    for (std::string_view event : std::span(words).subspan(4)) {
      if (event.ends_with(',')) event.remove_suffix(1);
      EXPECT_EQ(name_of(step(from, enum_named<Event>(event).value()).next), words[2]) << line;
    }
    drawn.insert({from, enum_named<State>(words[2]).value()});
  }
  EXPECT_EQ(drawn.size(), every<State>().size());
}

}  // namespace
}  // namespace psched::daemon
