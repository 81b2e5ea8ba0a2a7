#pragma once

#include "abi/abis.hpp"

namespace allfold::preload {

/// Loads the drop-in as it was built for the MPI that `user` reaches, and gives its handle. Ends
/// the process with a message if there is none: handles differ between ABIs, so no call could be
/// served.
void* load_adapter(const mpi_abi::Object& user);

}  // namespace allfold::preload
