// What the shepherd and psched_pmix agree on.
#pragma once

namespace psched::launch::pmix {

// A socket of packets. The shepherd sends "NAME SIZE..." for each world, with the sizes of its
// programs, before it forks the ranks. The server sends an MpiEvent before it answers the rank.
inline constexpr int kChannel = 0;
// The port whose number the ranks have been given.
inline constexpr int kListener = 1;

inline constexpr const char* kServerName = "psched";
// Not an argument, since any user could read that and make the directory first.
inline constexpr const char* kScratchVariable = "PSCHED_PMIX_SCRATCH";
// With this argument there is one world, of one rank, and each client is given a copy of it.
inline constexpr const char* kLoneArgument = "--lone";

}  // namespace psched::launch::pmix
