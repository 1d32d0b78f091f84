// An application's life as a state machine. It is pure: Lifecycle feeds it the events and carries
// out the actions. docs/architecture.md has a diagram.
//
// Being suspended, moved or dumped are not states. They can befall an application in several of
// these, and change only whether the scheduler gives it slices.
#pragma once

#include <vector>

#include "config/fields.h"

namespace psched::daemon {

PSCHED_ENUM(State,
            arriving,   // Just posted or adopted, and on no list yet.
            emptying,   // Off the lists. It has an image, and its processes are being killed.
            stored,     // Only its image is left. It waits to be restarted.
            posted,     // It waits for a place.
            stalled,    // It had one, but its aprun did not answer. It waits for that.
            preparing,  // It has a place, and its cgroups are being made.
            restoring,  // Its processes are being made from its image.
            inviting,   // aprun has been asked for a shepherd.
            gathering,  // The shepherd, or a Slurm step's tasks, are being moved into the cgroups.
            ready,      // It waits for its first slice.
            starting,   // aprun has been told to start the PEs, and has yet to name them.
            running,    // It takes turns.
            terminating,  // It has been sent SIGTERM, and has a few seconds left.
            unmanaged,    // Adopted, but on CPUs that this daemon does not schedule.
            killing,  // Off the lists. Its processes are being killed, and aprun has yet to report.
            draining,         // The same, but aprun has reported, or never will.
            awaiting_report,  // No process is left, and aprun has yet to report.
            closed);          // Its account is written.

PSCHED_ENUM(Event,
            accepted,       // The scheduler has put it on the posted list.
            found_placed,   // Adopted with places, but before its PEs were named.
            found_running,  // Its apteam is whole, and its PEs are known already.
            found_outside,  // Adopted while it runs, but the scheduler cannot take it.
            placed, groups_made,
            groups_made_for_roots,  // The same, when it needs no shepherd or has one.
            groups_made_for_image,
            image_kept,  // It is to live on as its image alone.
            restart,     // It has been put on the posted list again.
            restored, not_restored, shepherd_offered,
            aprun_absent,  // It is stopped, or has not answered for long.
            gathered, thawed, pes_named, reattached,
            harmless_signal,  // One that does not end a process by default.
            fatal_signal, kill_signal,
            told_to_end,  // By the scheduler, as at its time limit.
            failed,       // It has broken a limit, or the daemon cannot go on with it.
            root_ended,   // One of a step's tasks has ended, and others live.
            over,         // Its last root has ended, or its time of grace.
            aprun_gone,
            reported,  // aprun has said how it went.
            destroyed);

PSCHED_ENUM(Action, announce_post, plan_apteam, make_groups, invite_shepherd, repeat_invitation,
            requeue, take_shepherd, let_be_placed, gather_roots, hand_to_slicer,
            request_first_slice, send_start, record_pes, let_run_unsliced, deliver_signal,
            tell_cancelled, begin_grace, give_reason, repeat_reason, note_report, leave_lists,
            destroy_apteam, forget_gang, give_up_places, shelve, restore, take_restored,
            write_account);

struct Transition {
  State next;
  std::vector<Action> actions;  // In order, once the application is in `next`.
};

// An event that means nothing in a state leaves it as it is, with no actions.
Transition step(State state, Event event);

// The end of a job that was found running leaves its processes alive. So psched lets it go where it
// would end another, and only passes on a user's SIGKILL.
constexpr Event as_for_found(Event event) {
  if (event == Event::told_to_end) return Event::failed;
  return event == Event::kill_signal ? Event::fatal_signal : event;
}

constexpr bool is_alive(State state) { return state <= State::unmanaged; }
constexpr bool is_posted(State state) { return state == State::posted || state == State::stalled; }
// It is on one of the scheduler's lists.
constexpr bool is_scheduled(State state) {
  return state >= State::posted && state <= State::terminating;
}
// The slicer has its gang.
constexpr bool is_sliced(State state) {
  return state >= State::ready && state <= State::terminating;
}
// It is alive, and its PEs may be running.
constexpr bool has_started(State state) { return state >= State::starting && is_alive(state); }
constexpr bool may_have_processes(State state) { return state <= State::draining; }

}  // namespace psched::daemon
