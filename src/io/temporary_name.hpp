#pragma once

#include <sys/types.h>

#include <filesystem>

#include "io/file.hpp"

namespace allfold::io {

/// A fresh name in a folder. A file of that name is removed with this object, or when the process
/// ends in any other way: before it dies of SIGINT, SIGTERM or SIGHUP, and otherwise just after.
class TemporaryName {
 public:
  explicit TemporaryName(const std::filesystem::path& folder);
  ~TemporaryName();
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;

  [[nodiscard]] const char* c_str() const { return path_.c_str(); }

 private:
  void start_watcher();

  std::string path_;
  std::size_t slot_;
  File lifeline_;  ///< The watcher waits for this pipe to close.
  pid_t watcher_ = 0;
};

}  // namespace allfold::io
