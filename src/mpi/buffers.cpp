#include "mpi/buffers.hpp"

#include "core/overlap.hpp"

namespace allfold::mpi {

void refuse_buffer(const char* name, const ConstBuffer& buffer) {
  if (buffer.base == MPI_IN_PLACE) {
    fail(ErrorCode::invalid_buffer, "{} cannot be MPI_IN_PLACE here", name);
  }
  const Bytes span = buffer.layout->footprint(buffer.count).size();
  if (span > address_space) {
    fail(ErrorCode::overflow, "count {} makes {} span {} bytes, which overflows the address space",
         buffer.count.value(), name, span.value());
  }
  fail(ErrorCode::invalid_buffer, "{} is null, but count is {}", name, buffer.count.value());
}

void require_no_shared_byte(const ConstBuffer& input, const ConstBuffer& output) {
  if (overlap(input, output)) {
    fail(ErrorCode::invalid_buffer, "the input at {} and the output at {} overlap", input.base,
         output.base);
  }
}

}  // namespace allfold::mpi
