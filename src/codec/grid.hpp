#pragma once

#include "codec/codec.hpp"
#include "codec/quantiser.hpp"

namespace allfold::codec {

/// Validates `grid`, and gives the constants that kernels on any device work with.
Quantiser quantiser_of(const Grid& grid);

/// How many values `bytes` holds. Throws if it holds a part of one.
Count count_values(Scalar scalar, std::span<const std::byte> bytes);

}  // namespace allfold::codec
