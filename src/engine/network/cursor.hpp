#pragma once

#include <utility>
#include <vector>

#include "memory/payload.hpp"
#include "schedule/table.hpp"

namespace allfold::engine {

/// Moves over a call's message, and turns a schedule's chunks and places into units and addresses.
/// Its arithmetic stays within the sizes of buffers that have been checked.
class Cursor {
 public:
  Cursor(memory::Payload& payload, const Call& call, int rank, int ranks);

  [[nodiscard]] memory::Payload& payload() const { return payload_; }
  [[nodiscard]] bool is_mover() const { return is_mover_; }
  [[nodiscard]] schedule::Access access() const {
    return {input_ != nullptr, output_ != nullptr, call_.in_place};
  }

  /// The units in the message, or in the longest share that this rank knows of.
  [[nodiscard]] Count longest() const { return Count{longest_}; }

  /// Goes to the first window of the buffers where they are now, and gives the size of a slot.
  Bytes start(const schedule::Choice& choice);
  void use_slots(std::byte* slots) { slots_ = slots; }
  [[nodiscard]] bool is_past_end() const { return start_ >= longest_; }
  void advance();

  /// An alltoall has two chunks for each peer. Those that come in are numbered after those that go
  /// out.
  [[nodiscard]] schedule::Range chunks_of(const schedule::Step& step) const {
    const bool comes_in =
        step.action == schedule::Action::receive || step.to == schedule::in_output;
    return {step.chunks.first + (comes_in ? first_incoming_ : 0), step.chunks.count};
  }

  /// The units in one chunk. Chunks past the end of the message or of their share are empty.
  [[nodiscard]] std::size_t units(int chunk) const {
    const std::size_t end = end_of(chunk);
    return std::min(stride_, end - std::min(end, first_unit(chunk)));
  }

  /// The size of these chunks as one message. Pieces of several shares fill whole slots.
  [[nodiscard]] std::size_t bytes(schedule::Range chunks) const {
    if (chunks.count == 1) return units(chunks.first) * unit_;
    const std::size_t left = longest_ - std::min(longest_, first_unit(chunks.first));
    return unit_ * (has_shares_ ? chunks.count * stride_ : std::min(left, chunks.count * stride_));
  }

  /// Where chunk number `index` of `chunks` lies. The place must be in wire form.
  [[nodiscard]] std::byte* address(schedule::Place place, schedule::Range chunks,
                                   int index = 0) const {
    if (place >= 0) return slots_ + (place + index) * stride_ * unit_;
    const int chunk = chunks.first + index;
    std::byte* start = place == schedule::in_input ? input_ : output_;
    if (place == schedule::in_input ? divides_input_ : divides_output_)
      start = share_start(place, chunk);
    return start + first_unit(chunk) * unit_;
  }

  void copy(const schedule::Step& step) const;
  void combine(const schedule::Step& step) const;

  /// A chunk of the input as plain units: where it lies, or else in `room`.
  [[nodiscard]] const std::byte* read(int chunk, std::byte* room) const;
  /// Where to produce a chunk of the output: where it belongs, or else in `room`. `write` follows.
  [[nodiscard]] std::byte* target(int chunk, std::byte* room) const {
    return output_ != nullptr ? address(schedule::in_output, {chunk, 1}) : room;
  }
  void write(int chunk, const std::byte* target) const;

  /// Whether a window's output may lie on the input of an earlier one.
  [[nodiscard]] bool must_keep_order() const {
    return call_.kind == Collective::reduce_scatter && call_.in_place && call_.shares_vary;
  }

  /// Where only the two ends of a share know its size, and they must agree, an empty
  /// one is a message too, in the first cursor.
  [[nodiscard]] bool announces_empty_shares() const {
    return call_.sizes_must_match && has_private_sizes(call_.kind, call_.shares_vary) &&
           start_ == 0;
  }
  [[nodiscard]] const Call& call() const { return call_; }

  /// Whether nothing of its share, or of the message, comes after this chunk.
  [[nodiscard]] bool is_last(int chunk) const {
    return first_unit(chunk) + stride_ >= end_of(chunk);
  }
  /// The sender has less than this rank expects, and this chunk of `size` bytes is its last.
  void cut_short(int chunk, std::size_t size);

 private:
  [[nodiscard]] std::size_t first_unit(int chunk) const {
    return has_shares_ ? start_ : start_ + chunk * stride_;
  }
  [[nodiscard]] std::size_t end_of(int chunk) const {
    return ends_.empty() ? longest_ : ends_[has_shares_ ? chunk : 0];
  }
  [[nodiscard]] ConstBuffer input_of(int chunk) const;
  [[nodiscard]] Buffer output_of(int chunk) const;
  [[nodiscard]] std::byte* share_start(schedule::Place place, int chunk) const;
  void measure();

  memory::Payload& payload_;
  const Call& call_;
  int rank_;
  int ranks_;
  bool is_mover_;
  bool has_shares_;
  bool divides_input_;
  bool divides_output_;
  bool was_cut_short_ = false;
  int first_incoming_;
  std::size_t unit_;
  std::byte* input_;  // Null unless in wire form.
  std::byte* output_;
  std::byte* slots_ = nullptr;
  std::size_t longest_ = 0;
  std::vector<std::size_t> ends_;  // The units in each share, unless all have `longest_`.
  std::size_t start_ = 0;
  std::size_t stride_ = 0;  // The units in a full chunk.
  std::size_t span_ = 0;    // From one window to the next.
};

}  // namespace allfold::engine
