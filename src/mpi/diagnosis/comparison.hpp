#pragma once

#include "mpi/diagnosis/statement.hpp"

namespace allfold::mpi::diagnosis {

/// Collective. The complaint of the lowest process that has one.
std::optional<Error> first_complaint(MPI_Comm everyone, const std::optional<Error>& own);

/// Collective. Every process's statement.
std::vector<Statement> exchange(MPI_Comm everyone, const Statement& own, const Roster& roster);

/// Collective, for an alltoall. Each statement's share becomes what that process sends to this one.
void exchange_offers(MPI_Comm everyone, const Testimony& own, std::span<Statement> statements);

/// Throws, alike on all processes, if they differ in something that must be the same.
void require_one_call(std::span<const Statement> statements, const Roster& roster);

/// Whether the others' shares are what this process expects.
std::optional<Error> compare_shares(const Testimony& own, std::span<const Statement> statements,
                                    const Roster& roster);

}  // namespace allfold::mpi::diagnosis
