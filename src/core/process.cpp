#include "core/process.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

namespace allfold {
namespace {

const pid_t loaded_in = ::getpid();

/// As proc(5) numbers the fields of `stat`.
enum class StatField : std::uint8_t { state = 3, parent = 4, flags = 9 };

std::optional<long> stat_of(pid_t process, StatField field) {
  const std::string line = process_entry(process, "stat");
  // The state follows the program's name, which may have spaces and brackets of its own.
  std::istringstream words{line.substr(line.rfind(')') + 1)};
  std::string skipped;
  for (int at = static_cast<int>(StatField::state); at < static_cast<int>(field); ++at) {
    words >> skipped;
  }
  long value = 0;
  return words >> value ? std::optional{value} : std::nullopt;
}

}  // namespace

std::string process_entry(pid_t process, std::string_view entry) {
  const std::ifstream file{fmt::format("/proc/{}/{}", process, entry)};
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

std::string link_of(pid_t process, std::string_view entry) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/{}", process, entry), ignored);
}

pid_t parent_of(pid_t process) {
  return static_cast<pid_t>(stat_of(process, StatField::parent).value_or(0));
}

bool may_be_forked() {
  if (::getpid() != loaded_in) return true;
  // A worker may load Allfold only after its fork. The kernel remembers that as PF_FORKNOEXEC.
  constexpr long forked_without_exec = 0x40;
  static const bool was_forked_before =
      (stat_of(loaded_in, StatField::flags).value_or(forked_without_exec) & forked_without_exec) !=
      0;
  return was_forked_before;
}

}  // namespace allfold
