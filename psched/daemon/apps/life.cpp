#include "psched/daemon/apps/life.h"

#include <optional>
#include <utility>

namespace psched::daemon {
namespace {

using Maybe = std::optional<Transition>;

// Its way from the lists to running. None for an event that does not move it along.
Maybe launch_step(State state, Event event) {
  using enum Action;
  const auto on = [=](State from, Event trigger) { return state == from && event == trigger; };

  if (on(State::arriving, Event::accepted)) return Transition{State::posted, {announce_post}};
  if (on(State::arriving, Event::found_placed)) return Transition{State::preparing, {make_groups}};
  if (on(State::arriving, Event::found_running))
    return Transition{State::running, {hand_to_slicer}};
  if (on(State::arriving, Event::found_outside))
    return Transition{State::unmanaged, {let_run_unsliced}};

  if (on(State::posted, Event::placed))
    return Transition{State::preparing, {plan_apteam, make_groups}};
  if (on(State::preparing, Event::groups_made))
    return Transition{State::inviting, {invite_shepherd}};
  if (on(State::preparing, Event::groups_made_for_roots))
    return Transition{State::gathering, {gather_roots}};

  if (on(State::inviting, Event::shepherd_offered))
    return Transition{State::gathering, {take_shepherd, gather_roots}};
  if (on(State::inviting, Event::aprun_absent)) return Transition{State::stalled, {requeue}};
  if (on(State::stalled, Event::shepherd_offered))
    return Transition{State::posted, {take_shepherd, let_be_placed}};

  if (on(State::gathering, Event::gathered))
    return Transition{State::ready, {hand_to_slicer, request_first_slice}};
  if (on(State::gathering, Event::found_running))
    return Transition{State::running, {hand_to_slicer}};
  if (on(State::ready, Event::thawed)) return Transition{State::starting, {send_start}};

  // After a restart, aprun names its PEs again at once, which can overtake the making of the
  // apteam.
  if (event == Event::pes_named && state >= State::preparing && state != State::restoring &&
      state != State::inviting) {
    const bool now_runs = state == State::ready || state == State::starting;
    return Transition{now_runs ? State::running : state, {record_pes}};
  }
  // The last message may have gone to a connection that was lost.
  if (on(State::inviting, Event::reattached) || on(State::stalled, Event::reattached)) {
    return Transition{state, {repeat_invitation}};
  }
  if (on(State::starting, Event::reattached)) return Transition{state, {send_start}};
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
    return Transition{State::emptying, {give_up_places, destroy_apteam}};
  }
  if (on(State::emptying, Event::destroyed))
    return Transition{State::stored, {forget_gang, shelve}};
  if (on(State::stored, Event::restart)) return Transition{State::posted};
  if (on(State::preparing, Event::groups_made_for_image))
    return Transition{State::restoring, {restore}};
  if (on(State::restoring, Event::restored))
    return Transition{State::running, {take_restored, hand_to_slicer}};
  return std::nullopt;
}

// Takes it off the lists, after `first` if that is given.
Transition end(State next, std::optional<Action> first = std::nullopt) {
  Transition ending{next, {Action::leave_lists, Action::destroy_apteam}};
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
      return started ? Transition{state, {Action::deliver_signal}}
                     : end(State::killing, Action::tell_cancelled);
    case Event::kill_signal:
      return started ? end(State::killing) : end(State::killing, Action::tell_cancelled);
    case Event::told_to_end:
      if (state == State::terminating) return std::nullopt;
      if (started && is_sliced(state)) return Transition{State::terminating, {Action::begin_grace}};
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
      if (state == State::killing) return Transition{State::awaiting_report, {forget_gang}};
      return emptied ? std::nullopt : Maybe({State::closed, {forget_gang, write_account}});
    case Event::reported:
      return emptied ? Transition{State::closed, {note_report, write_account}}
                     : Transition{State::draining, {note_report}};
    case Event::aprun_gone:
      return emptied ? Transition{State::closed, {write_account}} : Transition{State::draining};
    case Event::reattached:
      return Transition{state, {repeat_reason}};
    default:
      return std::nullopt;
  }
}

}  // namespace

Transition step(State state, Event event) {
  Maybe found = is_alive(state) ? launch_step(state, event) : closing_step(state, event);
  if (!found) found = checkpoint_step(state, event);
  if (!found && is_alive(state)) found = ending_step(state, event);
  return std::move(found).value_or(Transition{state});
}

}  // namespace psched::daemon
