#include "compress/fields.hpp"

#include <algorithm>
#include <array>

namespace allfold::compression {
namespace {

constexpr std::array types_by_code{Scalar::none, Scalar::float16, Scalar::bfloat16, Scalar::float32,
                                   Scalar::float64};

}  // namespace

std::uint8_t type_code(Scalar type) {
  const auto* found = std::ranges::find(types_by_code, type);
  return found == types_by_code.end() ? 0 : narrow<std::uint8_t>(found - types_by_code.begin());
}

Scalar type_with_code(std::uint64_t code) {
  return code < types_by_code.size() ? types_by_code[code] : Scalar::none;
}

void check_claims(const codec::Grid& grid, Count values, Bytes stream) {
  try {
    codec::validate(grid);
  } catch (const Error& error) {
    fail(ErrorCode::io, "the header is damaged: {}", error.what());
  }
  constexpr Bytes smallest_chunk{4};
  if (Count{values.value() / codec::chunk_length} > stream / smallest_chunk) {
    fail(ErrorCode::io, "the header claims {} values, which {} bytes cannot hold", values.value(),
         stream.value());
  }
}

}  // namespace allfold::compression
