// Takes the place of liballfold_cuda.so in the tests. It runs the real kernel bodies on the CPU.
// Work runs either at once or not before its stream is synchronised, at random, so that a missing
// wait shows.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <variant>

#include "allfold/error.hpp"
#include "core/divide.hpp"
#include "cuda/bodies.hpp"
#include "fake_codec.hpp"
#include "fake_controls.hpp"
#include "fake_graph.hpp"
#include "fake_memory.hpp"

namespace allfold::testing {
namespace {

using memory::DeviceJob;
using memory::MemoryKind;
using memory::Residence;
using memory::Stream;

struct SharedFile {
  std::int64_t process;
  std::int64_t file;
  std::size_t size;
  std::array<std::byte, 40> unused{};
};

/// From the first byte of a block to its last.
std::size_t block_span(const DeviceJob& job, const DeviceJob::Strip& strip, bool is_out) {
  const std::size_t value = traits_of(job.element.value).size;
  const std::size_t index = traits_of(job.element.index).size;
  const std::size_t width = std::max(value, index);
  if (job.work == (is_out ? DeviceJob::Work::widen : DeviceJob::Work::narrow))
    return strip.length * sizeof(float);
  if (index == 0 || (is_out ? job.out_is_packed : job.left_is_packed))
    return strip.length * (value + index);
  return (2 * strip.length - 1) * width + index;
}

class FakeDevice final : public memory::Device {
 public:
  FakeControls controls;

  Residence locate(const void* address) noexcept override {
    const std::scoped_lock lock{mutex_};
    const auto* region = memory_.find(address);
    return region == nullptr ? Residence{} : region->where;
  }

  std::byte* allocate(Residence where, std::size_t size) override {
    const std::scoped_lock lock{mutex_};
    const int file =
        (where.is_on_device() ? controls.has_no_device_memory : controls.has_no_pinned_memory)
            ? -1
            : memfd_create("fake-device", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, static_cast<off_t>(size)) != 0)
      throw Error{ErrorCode::out_of_memory, "the fake device is out of memory"};
    (where.is_on_device() ? controls.device_bytes : controls.pinned_bytes) += size;
    return memory_.map(file, size, where);
  }

  void release(Residence where, std::byte* memory) noexcept override {
    const std::scoped_lock lock{mutex_};
    (where.is_on_device() ? controls.device_bytes : controls.pinned_bytes) -=
        memory_.unmap(memory).bytes.size();
  }

  std::byte* pin(int ordinal, std::span<std::byte> memory) override {
    const std::scoped_lock lock{mutex_};
    if (controls.refuses_pinning) throw Error{ErrorCode::device, "the fake device refuses to pin"};
    return aliases_[memory.data()] = memory_.alias(memory, ordinal);
  }

  void unpin(int ordinal, std::span<std::byte> memory) noexcept override {
    close(ordinal, aliases_.at(memory.data()));
  }

  memory::IpcHandle share(int /*ordinal*/, std::byte* allocation) override {
    const std::scoped_lock lock{mutex_};
    const auto& region = memory_.require(allocation, allocation + 1);
    return std::bit_cast<memory::IpcHandle>(SharedFile{getpid(), region.file, region.bytes.size()});
  }

  std::byte* open(int ordinal, const memory::IpcHandle& handle) override {
    const std::scoped_lock lock{mutex_};
    if (controls.refuses_ipc) throw Error{ErrorCode::device, "the fake device refuses IPC"};
    const auto shared = std::bit_cast<SharedFile>(handle);
    const std::string path =
        "/proc/" + std::to_string(shared.process) + "/fd/" + std::to_string(shared.file);
    return memory_.map(::open(path.c_str(), O_RDWR | O_CLOEXEC), shared.size,
                       {MemoryKind::device, ordinal});
  }

  void close(int /*ordinal*/, std::byte* opened) noexcept override {
    const std::scoped_lock lock{mutex_};
    memory_.unmap(opened);
  }

  Stream create_stream(int ordinal) override { return {new char, ordinal}; }

  void destroy(Stream stream) noexcept override {
    const std::scoped_lock lock{mutex_};
    queues_.erase(stream.handle);
    delete static_cast<char*>(stream.handle);
  }

  void synchronize(Stream stream) override {
    const std::scoped_lock lock{mutex_};
    drain(stream);
  }

  memory::Event record(Stream stream) override {
    const Mark mark{stream.handle, std::make_shared<bool>(false)};
    enqueue(stream, [mark] { *mark.is_reached = true; });
    return {new Mark{mark}, stream.ordinal};
  }

  void wait(Stream stream, memory::Event event) override {
    enqueue(stream, [this, mark = *static_cast<const Mark*>(event.handle)] {
      while (!*mark.is_reached && !queues_[mark.stream].empty()) run_next(mark.stream);
    });
  }

  void destroy(memory::Event event) noexcept override { delete static_cast<Mark*>(event.handle); }

  /// The memory holds rubbish, and ends just before a guard page.
  std::byte* allocate_for(Stream stream, std::size_t size) override {
    const std::size_t pages = divide_up(size, getpagesize()) * getpagesize();
    std::byte* first = allocate({MemoryKind::device, stream.ordinal}, pages);
    enqueue(stream, [this, first, pages] {
      with_access({&memory_.require(first, first + pages)},
                  [&] { std::memset(first, 0xa5, pages); });
    });
    return first + (pages - size) / cuda::widest * cuda::widest;
  }

  void release_after(Stream stream, std::byte* memory) noexcept override {
    enqueue(stream, [this, memory] {
      controls.device_bytes -= memory_.unmap(memory_.find(memory)->bytes.data()).bytes.size();
    });
  }

  void copy(Stream stream, const std::byte* from, std::byte* to, std::size_t size) override {
    DeviceJob job{DeviceJob::Work::move_bytes, no_op, {Scalar::byte}, false, false, 1};
    job.strips[0] = {{const_cast<std::byte*>(from), 0}, {}, {to, 0}, 1, size};
    enqueue(stream, job);
  }

  void launch(Stream stream, const DeviceJob& job) override { try_launch(stream, job); }
  void launch(Stream stream, const memory::CodecJob& job) override { try_launch(stream, job); }
  void launch(Stream stream, const graph::DeviceJob& job) override { try_launch(stream, job); }

  void begin_range(const char* /*name*/) noexcept override { ++controls.open_ranges; }
  void end_range() noexcept override { --controls.open_ranges; }

 private:
  using AnyJob = std::variant<DeviceJob, memory::CodecJob, graph::DeviceJob, std::function<void()>>;
  using Regions = std::set<const FakeMemory::Region*>;

  struct Mark {
    void* stream;
    std::shared_ptr<bool> is_reached;
  };

  void try_launch(Stream stream, const AnyJob& job) {
    if (controls.fails_launches) throw Error{ErrorCode::device, "the fake device fails to launch"};
    enqueue(stream, job);
  }

  void enqueue(Stream stream, const AnyJob& job) {
    const std::scoped_lock lock{mutex_};
    queues_[stream.handle].push_back(job);
    if (stream.handle != nullptr && !controls.delays_all_work && random_() % 4 == 0) drain(stream);
  }

  void drain(Stream stream) {
    while (!queues_[stream.handle].empty()) run_next(stream.handle);
  }

  void run_next(void* stream) {
    AnyJob job = std::move(queues_[stream].front());
    queues_[stream].pop_front();
    try {
      std::visit([&](auto& each) { run(each); }, job);
    } catch (const Error&) {
      queues_[stream].clear();
      throw;
    }
  }

  static void with_access(const Regions& regions, const std::function<void()>& work) {
    for (const auto* region : regions) FakeMemory::set_access(*region, true);
    work();
    for (const auto* region : regions) FakeMemory::set_access(*region, false);
  }

  static void run(const std::function<void()>& action) { action(); }

  void run(const graph::DeviceJob& job) {
    Regions regions;
    for (const void* array : arrays_of(job)) regions.insert(memory_.find(array));
    regions.erase(nullptr);  // An empty array may point anywhere.
    with_access(regions, [&] { run_graph_on_cpu(job); });
  }

  /// Checks every block, and gives the regions that they lie in.
  std::set<const FakeMemory::Region*> regions_of(DeviceJob& job) const {
    std::set<const FakeMemory::Region*> regions;
    for (DeviceJob::Strip& strip : std::span{job.strips}.first(job.strip_count)) {
      if (memory_.require(strip.out.first, strip.out.first + 1).where.kind == MemoryKind::pinned)
        strip.out.first += controls.staging_error;
      if (memory_.require(strip.left.first, strip.left.first + 1).where.is_on_device())
        strip.left.first += controls.source_error;
      for (const DeviceJob::Operand* operand : {&strip.left, &strip.right, &strip.out}) {
        if (operand == &strip.right && job.work != DeviceJob::Work::combine) continue;
        const std::byte* last = cuda::address(*operand, strip.blocks - 1, 0);
        const std::byte* first = operand->first;
        regions.insert(&memory_.require(
            std::min(first, last),
            std::max(first, last) + block_span(job, strip, operand == &strip.out)));
      }
    }
    return regions;
  }

  void run(DeviceJob& job) {
    const auto regions = regions_of(job);
    for (const auto* region : regions) FakeMemory::set_access(*region, true);
    const std::uint64_t threads = 1 + random_() % 5;
    const bool has_body = cuda::with_body(job, [&](const auto& body) {
      for (const DeviceJob::Strip& strip : std::span{job.strips}.first(job.strip_count)) {
        for (std::uint64_t thread = threads; thread-- > 0;) body(strip, {thread, threads});
      }
      return true;
    });
    for (const auto* region : regions) FakeMemory::set_access(*region, false);
    if (!has_body) throw Error{ErrorCode::device, "the fake device has no kernel for a job"};
    if (job.work == DeviceJob::Work::combine) ++controls.combines;
  }

  void run(const memory::CodecJob& job) {
    std::set<const FakeMemory::Region*> regions;
    for (const auto& [data, size, starts] : job.operands) {
      if (size != 0) regions.insert(&memory_.require(data, data + size));
    }
    if (job.out != nullptr) regions.insert(&memory_.require(job.out, job.out + 1));
    with_access(regions, [&] { run_codec_on_cpu(job); });
  }

  std::mutex mutex_;
  FakeMemory memory_;
  std::map<std::byte*, std::byte*> aliases_;
  std::map<void*, std::deque<AnyJob>> queues_;
  std::minstd_rand random_{1};
};

FakeDevice& fake_device() {
  static auto* const device = new FakeDevice;
  return *device;
}

}  // namespace

extern "C" ALLFOLD_API memory::Device* allfold_open_device(int /*interface_version*/) {
  return &fake_device();
}
extern "C" ALLFOLD_API FakeControls* allfold_fake_controls() { return &fake_device().controls; }

}  // namespace allfold::testing
