#include "mpi/owned_type.hpp"

#include <array>

#include "mpi/native_count.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {

OwnedType OwnedType::contiguous(int count, MPI_Datatype type) {
  OwnedType made;
  check(PMPI_Type_contiguous(count, type, &made.handle_));
  return made;
}

OwnedType OwnedType::of_bytes(Bytes size) {
  const std::size_t block_size = int_count_limit().value();
  OwnedType made;
  if (size.value() <= block_size) {
    made = contiguous(narrow<int>(size.value()), MPI_BYTE);
  } else {
    const OwnedType block = contiguous(narrow<int>(block_size), MPI_BYTE);
    const std::size_t rest = size.value() % block_size;
    const std::array lengths{narrow<int>(size.value() / block_size), narrow<int>(rest)};
    const std::array<MPI_Aint, 2> starts{0, narrow<MPI_Aint>(size.value() - rest)};
    const std::array<MPI_Datatype, 2> types{block.handle_, MPI_BYTE};
    check(PMPI_Type_create_struct(2, lengths.data(), starts.data(), types.data(), &made.handle_));
  }
  check(PMPI_Type_commit(&made.handle_));
  return made;
}

}  // namespace allfold::mpi
