#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/function.hpp"
#include "core/type_signature.hpp"
#include "mpi/arguments.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/diagnosis/roster.hpp"

namespace allfold::mpi::diagnosis {

/// The data that a count and a datatype describe, wherever it lies.
struct Content {
  TypeSignature signature;
  Bytes size;
  Element element;  ///< Empty if there are several kinds.
  bool matches_any_type = false;

  [[nodiscard]] Content times(Count count) const {
    return {signature.repeated(count), count * size, element, matches_any_type};
  }
  [[nodiscard]] bool matches(const Content& other) const {
    return size == other.size &&
           (matches_any_type || other.matches_any_type || signature == other.signature);
  }
  /// "5 x float32".
  [[nodiscard]] std::string description() const;
};

/// What one process tells all others about its call. Processes are numbered by the roster.
struct Statement {
  Function function = Function::allreduce;
  /// Empty if there is none. It is -1 on a process that passed MPI_PROC_NULL.
  std::optional<int> root;

  engine::Tolerance tolerance;

  struct Arithmetic {
    std::optional<BuiltinOp> builtin;
    bool commutes;
    bool averages;
    bool reproducible;
    Bytes unit_size;  ///< Of what the op takes at a time.
    Content operand;
  };
  std::optional<Arithmetic> arithmetic;

  /// This process's share: what it sends in a gather or allgather, and otherwise receives.
  std::optional<Content> share;
};

struct Testimony {
  Statement statement;
  /// The shares of the processes from number `first_expected` on, if this one has a say in them.
  std::vector<Content> expected;
  int first_expected = 0;
  std::vector<Content> offered;  ///< In an alltoall, what goes to each of those processes.
};

/// Local. Throws if an argument is bad.
Testimony testify(const ReductionArguments& arguments, const Caller& caller,
                  const CommunicatorState& state, const Roster& roster);
Testimony testify(const MoveArguments& arguments, const Caller& caller,
                  const CommunicatorState& state, const Roster& roster);

}  // namespace allfold::mpi::diagnosis
