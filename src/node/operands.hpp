#pragma once

#include <algorithm>

#include "kernels/move.hpp"
#include "memory/payload.hpp"
#include "memory/stream_copy.hpp"

namespace allfold::node {

/// `count` units, from number `first` on.
struct Piece {
  std::size_t first;
  std::size_t count;

  /// Part `index` of this piece, when it is cut into parts of `length` units. It may be empty.
  [[nodiscard]] Piece part(std::size_t index, std::size_t length) const {
    const std::size_t skipped = std::min(count, index * length);
    return {first + skipped, std::min(length, count - skipped)};
  }

  /// What lies before unit number `end`. It may be empty.
  [[nodiscard]] Piece before(std::size_t end) const {
    return {first, std::min(count, end - std::min(end, first))};
  }

  [[nodiscard]] std::size_t parts(std::size_t length) const {
    return count <= length ? 1 : (count - 1) / length + 1;
  }
};

/// A buffer that a collective reads, piece by piece.
class Source {
 public:
  Source(memory::Payload& payload, const ConstBuffer& buffer)
      : payload_{&payload}, buffer_{buffer}, view_{payload.view(buffer)} {}

  /// The piece where it lies, if it is in wire form there; otherwise null.
  [[nodiscard]] const std::byte* view(Piece piece) const {
    return view_ == nullptr ? nullptr : view_ + piece.first * payload_->unit_size().value();
  }

  /// The piece in wire form: where it lies, or else encoded at `fallback`.
  [[nodiscard]] const std::byte* read(Piece piece, std::byte* fallback) const {
    if (view_ != nullptr) return view(piece);
    encode(piece, fallback);
    return fallback;
  }

  /// As `encode`, past the cache. `scratch` holds a piece.
  void stream(Piece piece, std::byte* wire, std::byte* scratch) const {
    const bool is_plain = view_ != nullptr && !payload_->has_padding();
    if (!is_plain) encode(piece, scratch);
    memory::stream_copy({is_plain ? view(piece) : scratch, size_of(piece)}, wire);
  }

  [[nodiscard]] std::size_t size_of(Piece piece) const {
    return piece.count * payload_->unit_size().value();
  }

  void encode(Piece piece, std::byte* wire) const {
    if (piece.count == 0) return;
    const std::span bytes{wire, size_of(piece)};
    if (view_ != nullptr && !payload_->has_padding()) {
      kernels::move_bytes(view(piece), wire, bytes.size());
    } else {
      payload_->encode(buffer_, Count{piece.first}, bytes);
    }
  }

 private:
  memory::Payload* payload_;
  ConstBuffer buffer_;
  const std::byte* view_;
};

/// A buffer that a collective writes, piece by piece.
class Sink {
 public:
  /// A buffer that `is_also_read` has its lines in cache when they are written, and streaming them
  /// out would take twice as long.
  Sink(memory::Payload& payload, const Buffer& buffer, bool is_also_read = false)
      : payload_{&payload},
        buffer_{buffer},
        view_{payload.view(buffer)},
        streams_{view_ != nullptr && !payload.has_padding() && buffer.size() >= stream_from &&
                 !is_also_read} {}

  [[nodiscard]] bool streams() const { return streams_; }

  /// Where to combine the piece: in the buffer itself if that is best, or else at `fallback`.
  [[nodiscard]] std::byte* target(Piece piece, std::byte* fallback) const {
    return view_ == nullptr || streams_ ? fallback : view(piece);
  }

  /// Stores the piece from `wire`, unless it is already there.
  void store(Piece piece, const std::byte* wire) const {
    if (piece.count == 0) return;
    const std::span bytes{wire, piece.count * payload_->unit_size().value()};
    if (view_ != nullptr && wire == view(piece)) return;
    if (streams_) {
      memory::stream_copy(bytes, view(piece));
    } else if (view_ != nullptr && !payload_->has_padding()) {
      kernels::move_bytes(wire, view(piece), bytes.size());
    } else {
      payload_->decode(bytes, buffer_, Count{piece.first});
    }
  }

 private:
  /// A result this large would not stay in cache anyway.
  static constexpr Bytes stream_from{8 << 20};

  [[nodiscard]] std::byte* view(Piece piece) const {
    return view_ + piece.first * payload_->unit_size().value();
  }

  memory::Payload* payload_;
  Buffer buffer_;
  std::byte* view_;
  bool streams_;
};

}  // namespace allfold::node
