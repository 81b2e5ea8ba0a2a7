#include "preload/call_cost.hpp"

namespace allfold::preload {
namespace {

struct OpenCall {
  std::chrono::steady_clock::time_point began;
  MPI_Comm comm{};
  CallArguments arguments;
};

/// One for each function, as a user's op may call MPI_Reduce_local.
OpenCall& open_call(Function function) {
  thread_local std::array<OpenCall, function_names.size()> calls;
  return calls[static_cast<std::size_t>(function)];
}

std::uint64_t bytes_in(std::monostate /*nothing*/, MPI_Comm /*comm*/) { return 0; }

std::uint64_t bytes_in(const PlainItems& items, MPI_Comm /*comm*/ = MPI_COMM_NULL) {
  if (items.count.bits() == 0 || items.count.is_negative() || items.type == MPI_DATATYPE_NULL) {
    return 0;
  }
  MPI_Count size = 0;
  PMPI_Type_size_x(items.type, &size);
  return items.count.bits() * static_cast<std::uint64_t>(size);
}

std::uint64_t bytes_of_share(const mpi::Amount& amount, const AnyType& type, int rank) {
  const bool is_listed = amount.varies() && !amount.counts.is_null();
  return bytes_in({is_listed ? amount.counts[rank] : amount.count, type.handle});
}

std::uint64_t bytes_in(const mpi::ReductionArguments& arguments, MPI_Comm comm) {
  if (arguments.root == MPI_PROC_NULL) return 0;
  int shares = 1;
  if (arguments.kind == Collective::reduce_scatter) PMPI_Comm_size(comm, &shares);
  std::uint64_t bytes = 0;
  for (int rank = 0; rank < shares; ++rank) {
    bytes += bytes_of_share(arguments.amount, arguments.type, rank);
  }
  return bytes;
}

std::uint64_t bytes_in(const mpi::MoveArguments& arguments, MPI_Comm comm) {
  // The root's group in an intercommunicator has no block of its own.
  if (arguments.root < 0) return 0;
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  const bool is_sent = arguments.kind == Collective::scatter ? arguments.receive == MPI_IN_PLACE
                                                             : arguments.send != MPI_IN_PLACE;
  const mpi::Amount& amount = is_sent ? arguments.send_amount : arguments.receive_amount;
  const AnyType& type = is_sent ? arguments.send_type : arguments.receive_type;
  if (arguments.kind != Collective::alltoall) return bytes_of_share(amount, type, rank);
  int is_inter = 0;
  int peers = 0;
  PMPI_Comm_test_inter(comm, &is_inter);
  (is_inter != 0 ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &peers);
  std::uint64_t bytes = 0;
  for (int peer = 0; peer < peers; ++peer) bytes += bytes_of_share(amount, type, peer);
  return bytes;
}

}  // namespace

void begin_call(Function function, MPI_Comm comm, const CallArguments& arguments) {
  open_call(function) = {std::chrono::steady_clock::now(), comm, arguments};
}

CallCost end_call(Function function, bool has_succeeded) {
  const OpenCall& call = open_call(function);
  const auto time = std::chrono::steady_clock::now() - call.began;
  if (!has_succeeded) return {time, 0};
  return {time, std::visit([&](const auto& given) { return bytes_in(given, call.comm); },
                           call.arguments)};
}

}  // namespace allfold::preload
