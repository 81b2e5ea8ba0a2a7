#include "mpi/library_name.hpp"

#include <mpi.h>

#include <sstream>
#include <vector>

#include "allfold/version.hpp"

namespace allfold {

std::string mpi::library_name(GetLibraryVersion get_version) {
  // MPI_MAX_LIBRARY_VERSION_STRING is 256 in Open MPI and 8,192 in MPICH, and this may be either.
  std::vector<char> text(std::size_t{1} << 15);
  int length = 0;
  get_version(text.data(), &length);
  const std::string whole{text.data()};
  std::istringstream words{whole.substr(0, whole.find_first_of(",\n"))};
  std::string name;
  for (std::string word; words >> word;) {
    if (word == "Version:") continue;
    if (word.size() > 1 && word[0] == 'v' && word[1] >= '0' && word[1] <= '9') word.erase(0, 1);
    name += (name.empty() ? "" : " ") + word;
  }
  return name;
}

std::string mpi_library() { return mpi::library_name(PMPI_Get_library_version); }

}  // namespace allfold
