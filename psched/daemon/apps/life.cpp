#include "psched/daemon/apps/life.h"

#include <optional>
#include <utility>

namespace psched::daemon {
namespace {

using Maybe = std::optional<Step>;

// Its way from the lists to running. None for an event that does not move it along.
Maybe launch_step(State state, Event event) {
  using enum Action;
  const auto on = [=](State from, Event trigger) { return state == from && event == trigger; };

  if (on(State::arriving, Event::accepted)) return Step{State::posted, {announce_post}};
  if (on(State::arriving, Event::found_placed)) return Step{State::preparing, {make_groups}};
  if (on(State::arriving, Event::found_running)) return Step{State::running, {hand_to_slicer}};
  if (on(State::arriving, Event::found_outside)) return Step{State::unmanaged, {let_run_unsliced}};

  if (on(State::posted, Event::placed)) return Step{State::preparing, {plan_apteam, make_groups}};
  if (on(State::preparing, Event::groups_made)) return Step{State::inviting, {invite_shepherd}};
  if (on(State::preparing, Event::groups_made_for_roots))
    return Step{State::gathering, {gather_roots}};

  if (on(State::inviting, Event::shepherd_offered))
    return Step{State::gathering, {take_shepherd, gather_roots}};
  if (on(State::inviting, Event::aprun_absent)) return Step{State::stalled, {requeue}};
  if (on(State::stalled, Event::shepherd_offered))
    return Step{State::posted, {take_shepherd, let_be_placed}};

  if (on(State::gathering, Event::gathered))
    return Step{State::ready, {hand_to_slicer, request_first_slice}};
  if (on(State::gathering, Event::found_running)) return Step{State::running, {hand_to_slicer}};
  if (on(State::ready, Event::thawed)) return Step{State::starting, {send_start}};

  // After a restart, aprun names its PEs again at once, which can overtake the making of the
  // apteam.
  if (event == Event::pes_named && state >= State::preparing && state != State::restoring &&
      state != State::inviting) {
    const bool now_runs = state == State::ready || state == State::starting;
    return Step{now_runs ? State::running : state, {record_pes}};
  }
  // The last message may have gone to a connection that was lost.
  if (on(State::inviting, Event::reattached) || on(State::stalled, Event::reattached)) {
    return Step{state, {repeat_invitation}};
  }
  if (on(State::starting, Event::reattached)) return Step{state, {send_start}};
  return std::nullopt;
}

// From running to an image, and back by way of the posted list.
Maybe checkpoint_step(State state, Event event) {
  using enum Action;
  const auto on = [=](State from, Event trigger) { return state == from && event == trigger; };

  const bool comes_back =
      is_posted(state) || state == State::preparing || state == State::restoring;
  if (on(State::running, Event::image_kept) || on(State::arriving, Event::image_kept) ||
      (comes_back && event == Event::not_restored)) {
    return Step{State::emptying, {give_up_places, destroy_apteam}};
  }
  if (on(State::emptying, Event::destroyed)) return Step{State::stored, {forget_gang, shelve}};
  if (on(State::stored, Event::restart)) return Step{State::posted};
  if (on(State::preparing, Event::groups_made_for_image)) return Step{State::restoring, {restore}};
  if (on(State::restoring, Event::restored))
    return Step{State::running, {take_restored, hand_to_slicer}};
  return std::nullopt;
}

// Takes it off the lists, after `first` if that is given.
Step end(State next, std::optional<Action> first = std::nullopt) {
  Step ending{next, {Action::leave_lists, Action::destroy_apteam}};
  if (first) ending.actions.insert(ending.actions.begin(), *first);
  return ending;
}

// Signals, and every way for a live application to end.
Maybe ending_step(State state, Event event) {
  const bool started = has_started(state);
  switch (event) {
    case Event::harmless_signal:
      return started ? Maybe({state, {Action::deliver_signal}}) : std::nullopt;
    case Event::fatal_signal:
      return started ? Step{state, {Action::deliver_signal}}
                     : end(State::killing, Action::tell_cancelled);
    case Event::kill_signal:
      return started ? end(State::killing) : end(State::killing, Action::tell_cancelled);
    case Event::told_to_end:
      if (state == State::terminating) return std::nullopt;
      if (started && is_sliced(state)) return Step{State::terminating, {Action::begin_grace}};
      [[fallthrough]];
    case Event::failed:
      return end(State::killing, Action::give_reason);
    case Event::root_ended:
      return started ? std::nullopt : Maybe(end(State::killing));
    case Event::over:
      return end(State::killing);
    case Event::aprun_gone:
      return end(State::draining);
    case Event::reported:
      return end(State::draining, Action::note_report);
    default:
      return std::nullopt;
  }
}

// The account waits for two things, in either order: the last process, and aprun's report.
Maybe closing_step(State state, Event event) {
  using enum Action;
  if (state == State::closed) return std::nullopt;
  const bool emptied = state == State::awaiting_report;
  switch (event) {
    case Event::destroyed:
      if (state == State::killing) return Step{State::awaiting_report, {forget_gang}};
      return emptied ? std::nullopt : Maybe({State::closed, {forget_gang, write_account}});
    case Event::reported:
      return emptied ? Step{State::closed, {note_report, write_account}}
                     : Step{State::draining, {note_report}};
    case Event::aprun_gone:
      return emptied ? Step{State::closed, {write_account}} : Step{State::draining};
    case Event::reattached:
      return Step{state, {repeat_reason}};
    default:
      return std::nullopt;
  }
}

}  // namespace

Step step(State state, Event event) {
  Maybe found = is_alive(state) ? launch_step(state, event) : closing_step(state, event);
  if (!found) found = checkpoint_step(state, event);
  if (!found && is_alive(state)) found = ending_step(state, event);
  return std::move(found).value_or(Step{state});
}

}  // namespace psched::daemon
