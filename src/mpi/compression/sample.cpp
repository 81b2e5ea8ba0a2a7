#include "mpi/compression/sample.hpp"

#include <array>

#include "memory/allocation.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi::compression {

bool samples_shrink(const Call& call, memory::Payload& plain, const codec::Grid& grid, int ranks,
                    MPI_Comm link) {
  constexpr std::size_t samples = 8;
  constexpr Count longest{codec::chunk_length};
  const memory::Allocation values{longest * plain.unit_size()};
  const memory::Allocation stream{codec::max_stream_size(grid, longest)};
  std::array<std::uint64_t, 2> sizes{};
  auto& [before, after] = sizes;
  for (std::size_t sample = 0; sample < samples && !call.send.size().is_zero(); ++sample) {
    const ConstBuffer input = call.kind == Collective::scatter
                                  ? call.send_block(static_cast<int>(sample * ranks / samples))
                                  : call.send;
    const Count length = std::min(longest, plain.units_in(input));
    if (length.is_zero()) continue;
    const Count first{(plain.units_in(input) - length).value() / (samples - 1) * sample};
    const auto taken = values.bytes().first((length * plain.unit_size()).value());
    plain.encode(input, first, taken);
    before += taken.size();
    after += codec::encode(grid, taken, stream.bytes()).value();
  }
  check_private(
      PMPI_Allreduce(MPI_IN_PLACE, sizes.data(), sizes.size(), MPI_UINT64_T, MPI_SUM, link));
  return after <= before - before / 32;
}

}  // namespace allfold::mpi::compression
