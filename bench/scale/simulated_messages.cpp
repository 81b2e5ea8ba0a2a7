// The simulator has no matched probe, and charges time for each poll. So here a receive is posted
// at once and awaited by blocking. Ranks never disagree, and nothing is compressed.
#include "mpi/network/messages.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

[[noreturn]] void refuse() { fail(ErrorCode::mpi, "the simulation has only valid plain calls"); }

}  // namespace

Messages::Messages(MPI_Comm comm, int largest_tag) : comm_{comm}, tag_mask_{largest_tag} {}

void Messages::begin(Stamp /*stamp*/) {}

void Messages::send(int slot, int peer, std::span<const std::byte> data, bool is_last) {
  check(PMPI_Isend(data.data(), narrow<int>(data.size()), MPI_BYTE, peer, is_last ? 0 : 1, comm_,
                   &slots_[slot].request));
}

void Messages::receive(int slot, int peer, std::span<std::byte> room) {
  slots_[slot].room = room;
  check(PMPI_Irecv(room.data(), narrow<int>(room.size()), MPI_BYTE, peer, MPI_ANY_TAG, comm_,
                   &slots_[slot].request));
}

bool Messages::has_ended(int slot) {
  MPI_Status status;
  check(PMPI_Wait(&slots_[slot].request, &status));
  slots_[slot].arrival = {slots_[slot].room.size(), status.MPI_TAG == 0};
  return true;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static, readability-named-parameter)
void Messages::send_stream(int, int, std::span<const std::byte>, int) { refuse(); }
void Messages::receive_stream(int, int, std::span<std::byte>, int) { refuse(); }
void Messages::drop_the_rest(int) { refuse(); }
void Messages::give_up() noexcept {}
bool Messages::has_any_rank_given_up() const { return false; }
// NOLINTEND(readability-convert-member-functions-to-static, readability-named-parameter)

}  // namespace allfold::mpi
