#pragma once

// What Linux's /proc says about processes.

#include <sys/types.h>

#include <string>
#include <string_view>

namespace allfold {

/// The whole of /proc/PROCESS/ENTRY, or nothing if that cannot be read.
std::string process_entry(pid_t process, std::string_view entry);

/// Where the link /proc/PROCESS/ENTRY leads, or nothing.
std::string link_of(pid_t process, std::string_view entry);

/// 0 if there is none, or it is unknown.
pid_t parent_of(pid_t process);

/// Whether this process comes from a `fork` without an `exec`, or that cannot be ruled out.
bool may_be_forked();

}  // namespace allfold
