#pragma once

#include <cstddef>
#include <span>

#include "core/buffer.hpp"
#include "core/layout_walk.hpp"
#include "core/op.hpp"

namespace allfold::kernels {

/// Fills `packed` with the buffer's payload from byte `begin` on. Both ends may cut an element.
void pack(const ConstBuffer& from, Bytes begin, std::span<std::byte> packed);

/// The reverse of `pack`. Holes and padding are not written.
void unpack(std::span<const std::byte> packed, const Buffer& to, Bytes begin);

/// Fills the plain array `array` with the buffer's elements from number `first` on. The layout must
/// have a uniform element. Unlike packing, this keeps a pair's padding, with no promised content.
void gather(const ConstBuffer& from, Count first, std::span<std::byte> array);

/// The reverse of `gather`. Holes and padding are not written.
void scatter(std::span<const std::byte> array, const Buffer& to, Count first);

/// One strip's part of `gather`. It leaves the array's padding alone.
void gather_strip(const Strip& strip, const void* base, std::byte* array);

/// Sets `inout = array OP inout` for one strip of the buffer `inout`, with `array` as `gather`
/// fills it. The op must support the element.
void combine_strip(BuiltinOp op, const Strip& strip, const std::byte* array, void* inout);

}  // namespace allfold::kernels
