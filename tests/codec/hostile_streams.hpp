#pragma once

#include "codec/codec.hpp"

namespace allfold::testing {

enum class Verdict { accepted, refused, targets_disagree };

/// Decodes `stream`, and combines it with itself and with zeros, on every target. They must all
/// give the same bytes or the same error.
Verdict try_stream(const codec::Grid& grid, BuiltinOp op, std::size_t count,
                   std::span<const std::byte> stream);

/// Decodes a compact stream on every target.
Verdict try_compact_stream(const codec::Grid& grid, std::size_t count,
                           std::span<const std::byte> stream);

}  // namespace allfold::testing
