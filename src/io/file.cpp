#include "io/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace allfold::io {
namespace {

struct stat status_of(const File& file) {
  struct stat status{};
  if (::fstat(file.descriptor(), &status) != 0) fail_to("read the file");
  return status;
}

/// Repeats pread or pwrite until all bytes have moved. False if the file ends first.
template <class Byte>
bool move_all(auto call, const File& file, Bytes position, std::span<Byte> bytes,
              const char* action) {
  while (!bytes.empty()) {
    const ssize_t moved =
        call(file.descriptor(), bytes.data(), bytes.size(), to_offset(position).value());
    if (moved == 0) return false;
    if (moved < 0 && errno == EINTR) continue;
    if (moved < 0) fail_to(action);
    bytes = bytes.subspan(moved);
    position += to_bytes(Offset{moved});
  }
  return true;
}

}  // namespace

void fail_to(std::string_view action, int cause) {
  fail(ErrorCode::io, "cannot {}: {}", action, std::generic_category().message(cause));
}

File::~File() {
  if (is_open()) ::close(descriptor_);
}

File File::open_to_read(const std::string& path) {
  File file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
  if (!file.is_open() && errno == ENOENT && path.find("://") != std::string::npos) {
    fail(ErrorCode::io, "this is a URL, and only local files are read: download it first");
  }
  if (!file.is_open()) fail_to("open the file");
  const mode_t mode = status_of(file).st_mode;
  if (S_ISDIR(mode)) fail(ErrorCode::io, "this is a directory, not a file");
  if (!S_ISREG(mode)) fail(ErrorCode::io, "this is a pipe or a device: save it to a file first");
  return file;
}

Bytes File::size() const { return to_bytes(Offset{status_of(*this).st_size}); }

std::string File::first_bytes(Bytes count) const {
  std::string bytes(std::min(count, size()).value(), '\0');
  read(Bytes{0}, std::as_writable_bytes(std::span{bytes}));
  return bytes;
}

void File::read(Bytes position, std::span<std::byte> bytes) const {
  if (!move_all(::pread, *this, position, bytes, "read the file")) {
    fail(ErrorCode::io, "the file was truncated while it was being read");
  }
}

void File::write(Bytes position, std::span<const std::byte> bytes) const {
  if (!move_all(::pwrite, *this, position, bytes, "write the file"))
    fail_to("write the file", ENOSPC);
}

}  // namespace allfold::io
