#pragma once

#include "core/buffer.hpp"
#include "core/layout_walk.hpp"
#include "memory/device/device.hpp"

namespace allfold::memory {

/// How a part of a buffer lies when it has no holes.
enum class Flat : std::uint8_t {
  packed,   ///< As `kernels::pack` leaves it.
  array,    ///< As `kernels::gather` leaves it.
  widened,  ///< An array of float32, for 16-bit floats.
};

/// A stream of our own, and the one place where layouts become copies and launches. Work runs in
/// the order given, and is complete only after `synchronize`.
class DeviceQueue {
 public:
  explicit DeviceQueue(int ordinal) : stream_{device()->create_stream(ordinal)} {}
  DeviceQueue(const DeviceQueue&) = delete;
  DeviceQueue& operator=(const DeviceQueue&) = delete;
  ~DeviceQueue();

  [[nodiscard]] int ordinal() const { return stream_.ordinal; }
  [[nodiscard]] Stream stream() const { return stream_; }

  /// Both move the bytes of the type map alone. `flat` is pinned or device memory.
  void read(const ConstBuffer& from, PayloadRange range, Flat form, std::byte* flat);
  void write(const std::byte* flat, Flat form, const Buffer& to, PayloadRange range);

  /// Sets `out = left OP right` over `count` items, whose elements the device computes.
  void combine(BuiltinOp op, const Layout& layout, const void* left, const void* right, void* out,
               Count count);

  /// Sets `out` to the reproducible sum of up to `DeviceJob::max_strips` arrays of reals.
  void add_reproducibly(Scalar real, std::span<const std::byte* const> operands, std::byte* out,
                        Count count);

  void copy(const std::byte* from, std::byte* to, std::size_t size);
  void launch(const CodecJob& job);
  void synchronize();

  /// Drops what has not been launched, and waits for the rest. For when a call has failed.
  void abandon() noexcept;

 private:
  void move(const Strip& strip, Flat form, DeviceJob::Operand from, DeviceJob::Operand to,
            bool is_read);
  void add(const DeviceJob::Strip& strip, DeviceJob::Work work, Element element,
           BuiltinOp op = no_op, bool left_is_packed = false, bool out_is_packed = false);
  void flush();

  Stream stream_;
  DeviceJob batch_{};  // Strips of one call that share a kernel.
  bool is_idle_ = true;
};

}  // namespace allfold::memory
