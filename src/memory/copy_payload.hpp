#pragma once

#include "memory/payload.hpp"

namespace allfold::memory {

/// Copies the units of `from` to the start of `to`, which has room for them and may have another
/// layout. `scratch` holds at least one unit; if it is empty, memory is allocated where needed.
void copy_payload(Payload& payload, const ConstBuffer& from, const Buffer& to,
                  std::span<std::byte> scratch = {});

}  // namespace allfold::memory
