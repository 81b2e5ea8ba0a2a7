#pragma once

#include <array>
#include <cstddef>
#include <cstring>

/// Such as "MPICH 4.0.2". The loader uses this too, so it needs neither an MPI nor the C++ runtime.
namespace allfold {

using MpiName = std::array<char, 256>;
using GetLibraryVersion = int (*)(char* text, int* length);

/// From the text that MPI_Get_library_version gives.
inline MpiName mpi_name(const char* text) {
  MpiName name{};
  std::size_t end = 0;
  for (std::size_t length = 0;; text += length) {
    text += std::strspn(text, " \t");
    if (text[0] == 'v' && text[1] >= '0' && text[1] <= '9') ++text;
    length = std::strcspn(text, " \t,\n");
    if (length == 0 || end + length + 2 > name.size()) return name;
    if (length == 8 && std::strncmp(text, "Version:", length) == 0) continue;
    if (end != 0) name[end++] = ' ';
    std::memcpy(&name[end], text, length);
    end += length;
  }
}

inline MpiName mpi_name(GetLibraryVersion get_version) {
  // MPI_MAX_LIBRARY_VERSION_STRING is 256 in Open MPI and 8,192 in MPICH, and this may be either.
  std::array<char, 1 << 14> text{};
  int length = 0;
  get_version(text.data(), &length);
  return mpi_name(text.data());
}

}  // namespace allfold
