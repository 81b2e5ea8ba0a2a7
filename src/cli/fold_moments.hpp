#pragma once

// Sums and spreads of float32 or float64 cells, in one pass. `cells` is any number of layers, each
// with one cell for each total. Missing cells are skipped, and the others counted in `present`.

#include <cstdint>
#include <span>
#include <vector>

#include "cli/world.hpp"
#include "io/cells.hpp"

namespace allfold::cli {

void add_to_sums(const io::Cells& cells, const io::Mask& missing, std::span<double> sums,
                 std::span<std::uint32_t> present);

/// Welford's update of each mean, and of each sum of squared distances from it.
void add_to_spreads(const io::Cells& cells, const io::Mask& missing, std::span<double> means,
                    std::span<double> squares, std::span<std::uint32_t> present);

/// Collective. Chan's merge: `squares` and `present` become those of all ranks' cells.
void merge_spreads(World& world, std::span<const double> means, std::span<double> squares,
                   std::span<std::uint32_t> present);

}  // namespace allfold::cli
