#include "node/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <utility>

namespace allfold::node {
namespace {

std::string name_of(const Segment::Address& address) {
  return fmt::format("/allfold-{:016x}", address.token);
}

/// Past the file size limit, the system does not refuse: it sends SIGXFSZ.
bool within_file_size_limit(Bytes size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size.value() <= limit.rlim_cur;
}

}  // namespace

int Segment::open_file(const Address& address) {
  // In another PID namespace this number is some other process, whose files we must not open.
  const std::string path = fmt::format("/proc/{}/fd/{}", address.process, address.descriptor);
  std::error_code error;
  const std::string target = std::filesystem::read_symlink(path, error).string();
  if (!target.starts_with("/memfd:" + name_of(address))) return -1;
  return open(path.c_str(), O_RDWR | O_CLOEXEC);
}

Segment::Address Segment::create_file(Bytes size) {
  std::optional<Segment> segment = create_unmapped(Kind::anonymous, size);
  if (!segment) return {.descriptor = -1};
  segment->descriptor_ = -1;
  return segment->address_;
}

std::optional<Segment> Segment::create(Kind kind, Bytes size) {
  std::optional<Segment> segment = create_unmapped(kind, size);
  return segment && segment->map(size) ? std::move(segment) : std::nullopt;
}

std::optional<Segment> Segment::create_unmapped(Kind kind, Bytes size) {
  Segment segment;
  Address& address = segment.address_;
  address = {.process = getpid(), .kind = kind, .exists = 1};
  if (!within_file_size_limit(size) || getentropy(&address.token, sizeof address.token) != 0) {
    return std::nullopt;
  }
  const std::string name = name_of(address);
  address.descriptor = kind == Kind::anonymous
                           ? memfd_create(name.c_str(), MFD_CLOEXEC)
                           : shm_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  segment.descriptor_ = address.descriptor;
  if (segment.descriptor_ < 0) return std::nullopt;
  segment.owns_name_ = kind == Kind::named;
  if (ftruncate(segment.descriptor_, narrow<off_t>(size.value())) != 0) return std::nullopt;
  return segment;
}

std::optional<Segment> Segment::attach(const Address& address, Bytes size) {
  if (address.exists == 0 || !within_file_size_limit(size)) return std::nullopt;
  Segment segment;
  segment.address_ = address;
  segment.descriptor_ = address.kind == Kind::anonymous
                            ? open_file(address)
                            : shm_open(name_of(address).c_str(), O_RDWR, 0);
  struct stat status{};
  if (segment.descriptor_ < 0 || fstat(segment.descriptor_, &status) != 0 ||
      std::cmp_not_equal(status.st_size, size.value()) || !segment.map(size)) {
    return std::nullopt;
  }
  return segment;
}

Segment::Segment(Segment&& other) noexcept { *this = std::move(other); }

Segment& Segment::operator=(Segment&& other) noexcept {
  std::swap(address_, other.address_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(owns_name_, other.owns_name_);
  std::swap(mapping_, other.mapping_);
  return *this;
}

Segment::~Segment() {
  seal();
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

bool Segment::back(Bytes begin, Bytes size) const {
  int error = EINTR;
  while (error == EINTR) {
    error = posix_fallocate(descriptor_, narrow<off_t>(begin.value()), narrow<off_t>(size.value()));
  }
  return error == 0;
}

void Segment::touch(Bytes begin, Bytes size) const {
  const std::size_t lead = begin.value() % sysconf(_SC_PAGESIZE);
  madvise(&mapping_[begin.value() - lead], size.value() + lead, MADV_POPULATE_WRITE);
}

void Segment::seal() {
  if (std::exchange(owns_name_, false)) shm_unlink(name_of(address_).c_str());
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

bool Segment::map(Bytes size) {
  void* memory = mmap(nullptr, size.value(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  if (memory == MAP_FAILED) return false;
  mapping_ = {static_cast<std::byte*>(memory), size.value()};
  return true;
}

}  // namespace allfold::node
