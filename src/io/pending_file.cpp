#include "io/pending_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <optional>

namespace allfold::io {
namespace {

namespace fs = std::filesystem;

/// Where a write to `path` lands: links are followed, even to a file that is not there yet.
fs::path destination_of(const std::string& path) {
  constexpr int most_links = 40;
  std::error_code ignored;
  fs::path target = fs::absolute(path, ignored);
  for (int link = 0; link < most_links && fs::is_symlink(target, ignored); ++link) {
    target = target.parent_path() / fs::read_symlink(target, ignored);
  }
  // Without doubled slashes, no library can take it for a URL.
  const fs::path plain = fs::weakly_canonical(target.parent_path(), ignored);
  return ignored ? target : plain / target.filename();
}

/// The permissions of the file that will be replaced, if there is one.
std::optional<mode_t> check_replaceable(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT || path.empty()) fail_to("create the file");
    return std::nullopt;
  }
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, "the output is a directory");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "the output is a pipe or a device, not a file");
  if (::access(path.c_str(), W_OK) != 0) fail_to("replace the file");
  return status.st_mode & ACCESSPERMS;
}

std::string proc_path(const File& file) {
  return fmt::format("/proc/self/fd/{}", file.descriptor());
}

}  // namespace

bool is_same_file(const std::string& left, const std::string& right) {
  std::error_code ignored;
  if (fs::exists(left, ignored)) return fs::equivalent(left, right, ignored);
  const fs::path first = destination_of(left);
  const fs::path second = destination_of(right);
  return first.filename() == second.filename() &&
         fs::equivalent(first.parent_path(), second.parent_path(), ignored);
}

void refuse_to_replace(const std::string& input, const std::string& output) {
  if (is_same_file(output, input)) {
    fail(ErrorCode::invalid_argument, "the output {} is also an input, which would be lost",
         output);
  }
}

PendingFile::PendingFile(const std::string& path) : target_{destination_of(path)} {
  const std::optional<mode_t> old_permissions = check_replaceable(path);
  const mode_t permissions = old_permissions.value_or(DEFFILEMODE);
  file_ =
      File{::open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, permissions)};
  // Only through /proc can such a file be given a name.
  if (!file_.is_open() || ::access(proc_path(file_).c_str(), F_OK) != 0) {
    temporary_.emplace(target_.parent_path());
    const int created =
        ::open(temporary_->c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, permissions);
    if (created < 0) fail_to("create the file");
    file_ = File{created};
  }
  if (old_permissions) ::fchmod(file_.descriptor(), permissions);  // The umask cut them down.
}

void PendingFile::reserve(Bytes size) const {
  if (::fallocate(file_.descriptor(), 0, 0, to_offset(size).value()) == 0) return;
  const int cause = errno;
  // Other errors mean only that this file system cannot reserve.
  if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
    fail_to(fmt::format("write {} bytes", size.value()), cause);
  }
}

void PendingFile::finish() {
  if (::fdatasync(file_.descriptor()) != 0) fail_to("write the file");
  named_path();
}

std::string PendingFile::path() const {
  return temporary_ ? temporary_->c_str() : proc_path(file_);
}

std::string PendingFile::named_path() {
  if (!temporary_ &&
      ::linkat(AT_FDCWD, proc_path(file_).c_str(), AT_FDCWD,
               temporary_.emplace(target_.parent_path()).c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail_to("create the file");
  }
  return path();
}

void PendingFile::publish() {
  if (std::rename(path().c_str(), target_.c_str()) != 0) fail_to("replace the file");
  temporary_.reset();
}

}  // namespace allfold::io
