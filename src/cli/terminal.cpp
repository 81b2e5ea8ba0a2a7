#include "cli/terminal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "core/process.hpp"

namespace allfold::cli {
namespace {

std::string link_target(pid_t process, std::string_view entry) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/{}", process, entry), ignored);
}

bool is_launcher(pid_t process) {
  const std::string name = std::filesystem::path{link_target(process, "exe")}.filename();
  return name.starts_with("mpiexec") || name.starts_with("mpirun") || name == "orterun" ||
         name == "prterun" || name == "prte";
}

/// The nearest launcher among this process's ancestors, or 0.
pid_t find_launcher() {
  pid_t process = ::getppid();
  while (process > 0 && !is_launcher(process)) process = parent_of(process);
  return process;
}

}  // namespace

io::File open_terminal() {
  const char* kind = std::getenv("TERM");
  if (kind != nullptr && std::string_view{kind} == "dumb") return {};
  if (::isatty(STDERR_FILENO) != 0) return io::File{::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)};

  // A launcher gives each rank a pipe, whatever its own standard error is. So look at that.
  if (!link_target(::getpid(), "fd/2").starts_with("pipe:")) return {};
  const std::string device = link_target(find_launcher(), "fd/2");
  if (!device.starts_with("/dev/pts/") && !device.starts_with("/dev/tty")) return {};
  return io::File{::open(device.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC)};
}

}  // namespace allfold::cli
