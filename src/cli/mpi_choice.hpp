#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "abi/abis.hpp"
#include "cli/on_ranks.hpp"

/// The command links no MPI, and looks for one where it needs one.
namespace allfold::cli {

/// Where the drop-in and the parts for each MPI lie.
std::filesystem::path library_folder();

struct MpiChoice {
  std::string library;  ///< It is loaded, and this is a name for `Object::named`.
  std::string reason;
};

/// The MPI for the command's own work: that of its launcher, or else the nearest.
std::optional<MpiChoice> own_mpi();

/// The MPI that a program is linked to. It runs none of the program's code.
std::optional<MpiChoice> mpi_of_program(const std::string& program);

/// It has no handle if no build suits that MPI.
mpi_abi::Part open_part(const MpiChoice& mpi, const char* suffix);

/// Throws if there is no MPI, or no build for it.
const OnRanks& on_ranks();

}  // namespace allfold::cli
