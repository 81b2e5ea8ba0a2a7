#pragma once

#include "preload/loader/objects.hpp"

/// An adapter is the drop-in as it was built for one MPI's ABI.
namespace allfold::preload {

/// Whether the object is or needs a real MPI.
bool reaches_mpi(const Object& object);

/// Loads the adapter for the MPI that `user` reaches, and gives its handle. Ends the process with a
/// message if there is none: handles differ between ABIs, so no call could be served.
void* load_adapter(const Object& user);

}  // namespace allfold::preload
