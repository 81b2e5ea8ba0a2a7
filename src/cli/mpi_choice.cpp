#include "cli/mpi_choice.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "core/error.hpp"
#include "core/launcher.hpp"

namespace allfold::cli {
namespace {

namespace fs = std::filesystem;

struct Place {
  fs::path folder;  ///< Empty for the dynamic linker's own search.
  std::string reason;
};

std::vector<fs::path> folders_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream list{value != nullptr ? value : ""};
  std::vector<fs::path> folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

std::vector<Place> places_of_mpis() {
  std::vector<Place> places;
  if (const fs::path launcher = link_of(find_launcher(Proxies::count), "exe"); !launcher.empty()) {
    for (const char* name : {"lib", "lib64"})
      places.push_back({launcher.parent_path().parent_path() / name,
                        fmt::format("it belongs to the launcher, {}", launcher.string())});
  }
  for (const fs::path& folder : folders_in("LD_LIBRARY_PATH"))
    places.push_back({folder, "it is on LD_LIBRARY_PATH"});
  const bool prefers_environment = !has_launcher();
  places.push_back({ALLFOLD_MPI_FOLDER, "Allfold was built with it"});
  places.push_back({{}, "the system has it"});
  // A wheel lies in PREFIX/lib/python3.N/site-packages, and an MPI from PyPI or conda in
  // PREFIX/lib.
  for (fs::path folder = library_folder(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (folder.filename() != "lib") continue;
    places.insert(prefers_environment ? places.begin() + std::ssize(places) - 2 : places.end(),
                  {folder, "it is installed beside Allfold"});
  }
  return places;
}

std::vector<std::string> sonames_to_try(bool are_open_mpis) {
  std::vector<std::string> sonames;
  for (const mpi_abi::Abi& abi : mpi_abi::built_abis()) {
    for (const std::string soname : abi.sonames) {
      if (abi.is_open_mpi() == are_open_mpis && !soname.empty()) sonames.push_back(soname);
    }
  }
  return sonames;
}

fs::path find_program(const std::string& program) {
  if (program.find('/') != std::string::npos) return fs::absolute(program);
  for (const fs::path& folder : folders_in("PATH")) {
    if (::access((folder / program).c_str(), X_OK) == 0) return fs::absolute(folder / program);
  }
  return {};
}

/// The paths of the libraries that a program needs, in the order in which they would load.
std::vector<std::string> libraries_of(const fs::path& program) {
  // Through the environment, the shell takes any name as one word.
  setenv("ALLFOLD_PROGRAM", program.c_str(), 1);
  const std::unique_ptr<FILE, int (*)(FILE*)> listing{
      // NOLINTNEXTLINE(bugprone-command-processor)
      popen(R"(ldd "$ALLFOLD_PROGRAM" 2>/dev/null)", "r"), pclose};
  unsetenv("ALLFOLD_PROGRAM");
  std::vector<std::string> paths;
  for (std::array<char, 8192> buffer{};
       listing && std::fgets(buffer.data(), buffer.size(), listing.get()) != nullptr;) {
    const std::string line = buffer.data();
    const std::size_t arrow = line.find(" => /");
    if (arrow != std::string::npos)
      paths.push_back(line.substr(arrow + 4, line.rfind(" (") - arrow - 4));
  }
  return paths;
}

}  // namespace

fs::path library_folder() {
  const fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
  // An installed tree may call its library folder otherwise than the build tree does.
  const fs::path installed = (programs / ALLFOLD_INSTALLED_LIBRARIES).lexically_normal();
  return fs::exists(installed / "liballfold_preload.so") ? installed
                                                         : programs.parent_path() / "lib";
}

std::optional<MpiChoice> own_mpi() {
  const bool wants_open_mpi = std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr;
  const bool wants_mpich =
      !wants_open_mpi && (std::getenv("PMI_RANK") != nullptr || std::getenv("PMI_PORT") != nullptr);
  const std::vector<Place> places = places_of_mpis();
  for (const bool suits_launcher : {true, false}) {
    for (const auto& [folder, reason] : places) {
      for (const bool is_open_mpi : {true, false}) {
        if (suits_launcher == (is_open_mpi ? wants_mpich : wants_open_mpi)) continue;
        for (const std::string& soname : sonames_to_try(is_open_mpi)) {
          const fs::path library = folder / soname;
          if (dlopen(library.c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr)
            return MpiChoice{library, reason};
        }
      }
    }
  }
  return std::nullopt;
}

std::optional<MpiChoice> mpi_of_program(const std::string& program) {
  for (const std::string& library : libraries_of(find_program(program))) {
    const std::string name = fs::path{library}.filename();
    const bool is_mpi = name.starts_with("libmpi.so") || name.starts_with("libmpich.so") ||
                        name.starts_with("libmpi_abi.so");
    if (is_mpi && dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL) != nullptr &&
        reaches_mpi(mpi_abi::Object::named(library.c_str())))
      return MpiChoice{library, fmt::format("{} is linked to it", program)};
  }
  return std::nullopt;
}

mpi_abi::Part open_part(const MpiChoice& mpi, const char* suffix) {
  return open_part(mpi_abi::Object::named(mpi.library.c_str()), library_folder().c_str(), suffix);
}

const OnRanks& on_ranks() {
  const std::optional<MpiChoice> mpi = own_mpi();
  if (!mpi) {
    fail(ErrorCode::mpi, "this needs an MPI, and {}",
         mpi_abi::built_abis().empty() ? "Allfold was built without one"
                                       : "none was found. Install one, as by `pip install mpich`, "
                                         "or put its folder on LD_LIBRARY_PATH");
  }
  const mpi_abi::Part part = open_part(*mpi, "_command");
  if (part.handle == nullptr) fail(ErrorCode::mpi, "{}", part.text.data());
  return *static_cast<const OnRanks*>(dlsym(part.handle, on_ranks_symbol));
}

}  // namespace allfold::cli
