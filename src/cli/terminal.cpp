#include "cli/terminal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "core/launcher.hpp"

namespace allfold::cli {

io::File open_terminal() {
  const char* kind = std::getenv("TERM");
  if (kind != nullptr && std::string_view{kind} == "dumb") return {};
  if (::isatty(STDERR_FILENO) != 0) return io::File{::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)};

  // A launcher gives each rank a pipe, whatever its own standard error is. So look at that.
  if (!link_of(::getpid(), "fd/2").starts_with("pipe:")) return {};
  const std::string device = link_of(find_launcher(Proxies::do_not_count), "fd/2");
  if (!device.starts_with("/dev/pts/") && !device.starts_with("/dev/tty")) return {};
  return io::File{::open(device.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC)};
}

}  // namespace allfold::cli
