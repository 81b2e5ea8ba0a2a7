#pragma once

#include <array>
#include <span>

#include "abi/objects.hpp"

/// Handles differ between MPIs, so all code that has one is built once for each ABI, in three
/// parts: the drop-in's adapter, the command's work on ranks, and the Python extension. This picks
/// among them.
namespace allfold::mpi_abi {

/// Releases that share a soname differ in these, and so in what an adapter must replace. Only the
/// last may be missing from an ABI whose library has it: the adapter then forwards more calls.
inline constexpr std::array features{"ompi_mpi_comm_world", "PMPI_Allreduce_c",
                                     "PMPI_Allreduce_init", "PMPI_Session_init",
                                     "PMPI_Request_get_status_any"};

struct Abi {
  const char* name;
  const char* title;
  std::array<bool, features.size()> has;
  std::array<const char*, 2> sonames;  ///< The one that the parts need, and another or "".

  [[nodiscard]] bool is_open_mpi() const { return has[0]; }
};

std::span<const Abi> built_abis();

/// Whether the object is or needs a real MPI.
bool reaches_mpi(const Object& object);

using Text = std::array<char, 5000>;

/// Such as "MPICH 4.0.2 (/usr/lib/libmpich.so.12)".
Text describe_mpi(const Object& user);

struct Part {
  void* handle = nullptr;
  const Abi* abi = nullptr;
  Text text{};  ///< Its path, or why there is none.
};

/// Loads FOLDER/liballfold_ABI`suffix`.so for the MPI that `user` reaches. It loads no second MPI.
Part open_part(const Object& user, const char* folder, const char* suffix);

}  // namespace allfold::mpi_abi
