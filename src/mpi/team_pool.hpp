#pragma once

#include "engine/team.hpp"
#include "mpi/startup.hpp"

/// A new team costs as much as a thousand short calls, and programs make and free communicators of
/// the same ranks again and again. So a team that nothing uses any more waits here for the next
/// one.
namespace allfold::mpi {

/// Collective. An idle team of these ranks, or else a new one if `may_create` holds on all of them.
/// Otherwise null on all ranks. Throws `TeamLacksMemory`.
///
/// When the last pointer goes, so does the team, to the pool. That is local.
std::shared_ptr<engine::Team> lease_team(const Ranks& ranks, bool may_create);

/// The teams of this process that are in use.
int leased_teams();

}  // namespace allfold::mpi
