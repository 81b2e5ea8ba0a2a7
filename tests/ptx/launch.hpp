#pragma once

#include "address_space.hpp"
#include "controls.hpp"
#include "program.hpp"

namespace allfold::ptx {

struct Extent {
  unsigned x = 1;
  unsigned y = 1;
};

struct Launch {
  const Kernel* kernel;
  Extent grid;
  Extent block;
  std::size_t dynamic_shared_size = 0;
  std::vector<std::byte> parameters;
};

/// Throws a `Fault` that names the kernel and the instruction.
void run(const Launch& launch, const AddressSpace& memory, Controls& controls);

}  // namespace allfold::ptx
