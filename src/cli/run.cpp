#include "cli/run.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/mpi_choice.hpp"
#include "cli/output.hpp"
#include "core/error.hpp"

namespace allfold::cli {
namespace {

namespace fs = std::filesystem;

// As a shell reports them.
constexpr int cannot_execute_status = 126;
constexpr int not_found_status = 127;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void set_list(const char* name, const std::string& first, const std::string& second) {
  const char* separator = first.empty() || second.empty() ? "" : ":";
  setenv(name, (first + separator + second).c_str(), 1);
}

fs::path drop_in_path() {
  if (mpi_abi::built_abis().empty())
    fail(ErrorCode::mpi, "this needs an MPI, and Allfold was built without one");
  return library_folder() / "liballfold_preload.so";
}

/// The drop-in picks its adapter when the program first calls MPI. Where the MPI can be foreseen,
/// it can also do without the names of functions which that MPI lacks.
fs::path drop_in_for(const std::string& program) {
  if (mpi_abi::built_abis().size() <= 1) return drop_in_path();
  // The constructors of an MPI may change the environment, which the program must not inherit.
  std::vector<std::string> before;
  for (char** entry = environ; *entry != nullptr; ++entry) before.emplace_back(*entry);
  std::optional<MpiChoice> mpi = mpi_of_program(program);
  if (!mpi) mpi = own_mpi();
  const auto adapter = mpi ? open_part(*mpi, "") : mpi_abi::Part{};
  clearenv();
  for (const std::string& entry : before) putenv(strdup(entry.c_str()));
  return adapter.handle == nullptr
             ? drop_in_path()
             : library_folder() / fmt::format("liballfold_preload_{}.so", adapter.abi->name);
}

void preload(const fs::path& library) {
  if (!fs::exists(library)) fail(ErrorCode::io, "the drop-in {} is missing", library.string());
  if (library.string().find_first_of(":;") != std::string::npos) {
    fail(ErrorCode::io, "cannot preload {}: the loader splits paths at ':' and ';'",
         library.string());
  }
  // The loader splits LD_PRELOAD at spaces too, but not its search path.
  const bool has_space = library.string().find(' ') != std::string::npos;
  if (has_space) set_list("LD_LIBRARY_PATH", variable("LD_LIBRARY_PATH"), library.parent_path());
  set_list("LD_PRELOAD", variable("LD_PRELOAD"), has_space ? library.filename() : library);
  // A program built with AddressSanitizer would refuse to start, though we replace nothing of libc.
  set_list("ASAN_OPTIONS", "verify_asan_link_order=0", variable("ASAN_OPTIONS"));
}

}  // namespace

void enter_drop_in(char** arguments) {
  const fs::path library = drop_in_path();
  if (variable("LD_PRELOAD").find(library.stem()) != std::string::npos) return;
  preload(library);
  execv(fs::read_symlink("/proc/self/exe").c_str(), arguments);
  fail(ErrorCode::io, "cannot start again under the drop-in: {}", std::strerror(errno));
}

int execute(const RunOptions& options) {
  preload(drop_in_for(options.command.front()));
  std::vector<std::string> words = options.command;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());

  const int cause = errno;
  const bool lacks_dot =
      cause == ENOENT && words[0].find('/') == std::string::npos && fs::exists(words[0]);
  print_error(fmt::format("cannot run '{}': {}{}", words[0], std::strerror(cause),
                          lacks_dot ? fmt::format(" (did you mean ./{}?)", words[0]) : ""));
  return cause == ENOENT ? not_found_status : cannot_execute_status;
}

}  // namespace allfold::cli
