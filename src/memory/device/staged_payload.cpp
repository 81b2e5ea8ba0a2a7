#include "memory/device/staged_payload.hpp"

#include <algorithm>

namespace allfold::memory {
namespace {

/// With more, windows would be too short to pay for a copy, so inputs take turns.
constexpr std::size_t most_inputs = 64;

/// Short enough that a message of a few MiB already overlaps copies with other work.
constexpr std::size_t longest_window = 512 << 10;
static_assert(2 * longest_window <= Lane::pinned_size.value());

}  // namespace

StagedPayload::StagedPayload(Payload& inner, std::optional<Element> element, const Sides& sides)
    : Payload{inner.unit_size(), inner.commutes(), inner.has_padding()},
      inner_{inner},
      sides_{sides},
      converter_{element ? inner : bytes_},
      cell_{Layout::of(element.value_or(Element{Scalar::byte}))},
      form_{element ? Flat::array : Flat::packed},
      cells_per_unit_{element ? 1 : inner.unit_size().value()},
      cell_extent_{to_bytes(cell_.extent()).value()},
      inputs_(std::min(sides.send_blocks, most_inputs)) {
  const std::size_t room = Lane::pinned_size.value() / (inputs_.size() * Input::windows);
  window_length_ = std::min(std::bit_floor(room), longest_window) / cell_extent_;
}

PayloadRange StagedPayload::range_of(std::size_t first, std::size_t count) const {
  return {cell_.size().times(first), cell_.size().times(count)};
}

void StagedPayload::start() { await_user_stream(sides_.stream, sides_.send, sides_.receive); }

std::vector<Milestone> StagedPayload::mark_streams() const {
  std::vector<Milestone> marks;
  for_each_user_stream(sides_.stream, sides_.send, sides_.receive,
                       [&](Stream stream) { marks.emplace_back(stream); });
  return marks;
}

void StagedPayload::encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) {
  if (!sides_.send.is_on_device()) return inner_.encode(from, first, wire);
  const std::size_t wire_cell = converter_.unit_size().value();
  for (std::size_t cell = first.times(cells_per_unit_).value(); !wire.empty();) {
    const Buffer window = window_of(from, cell / window_length_);
    const std::size_t skipped = cell % window_length_;
    if (skipped >= window.count.value())
      fail(ErrorCode::invalid_count, "cell {} lies past the end of the input", cell);
    const std::size_t count = std::min(window.count.value() - skipped, wire.size() / wire_cell);
    converter_.encode(window, Count{skipped}, wire.first(count * wire_cell));
    wire = wire.subspan(count * wire_cell);
    cell += count;
  }
}

Buffer StagedPayload::window_of(const ConstBuffer& from, std::size_t index) {
  if (!reading_) reading_ = Lane::lease(sides_.send.ordinal);
  auto input = std::ranges::find_if(inputs_, [&](const Input& known) {
    return known.base == from.base && known.count == from.count;
  });
  if (input == inputs_.end()) {
    input = inputs_.begin() + static_cast<std::ptrdiff_t>(next_input_++ % inputs_.size());
    *input = {from.base, from.count};
  }
  const std::size_t cells = (from.size() / cell_.size()).value();
  const auto window = [&](std::size_t number) {
    const std::size_t place = (input - inputs_.begin()) * Input::windows + number % Input::windows;
    const std::size_t count =
        std::min(window_length_, cells - std::min(cells, number * window_length_));
    return Buffer{reading_->pinned() + place * window_length_ * cell_extent_, Count{count}, &cell_};
  };
  const auto fetch = [&](std::size_t number) {
    const Buffer target = window(number);
    if (target.count.is_zero() ||
        std::exchange(input->held.at(number % Input::windows), number) == number)
      return false;
    reading_->queue().read(from, range_of(number * window_length_, target.count.value()), form_,
                           static_cast<std::byte*>(target.base));
    return true;
  };
  if (fetch(index) || input->arriving == index) {
    reading_->queue().synchronize();
    for (Input& other : inputs_) other.arriving = Input::none;
  }
  // Only one window of an input may be on its way, or a later call could not tell which has landed.
  if (input->arriving == Input::none && fetch(index + 1)) input->arriving = index + 1;
  return window(index);
}

void StagedPayload::decode(std::span<const std::byte> wire, const Buffer& to, Count first) {
  if (!sides_.receive.is_on_device()) return inner_.decode(wire, to, first);
  if (!writing_) writing_ = Lane::lease(sides_.receive.ordinal);
  const std::size_t wire_cell = converter_.unit_size().value();
  const std::size_t capacity = longest_window / cell_extent_;
  for (std::size_t cell = first.times(cells_per_unit_).value(); !wire.empty();) {
    const std::size_t count = std::min(capacity - filled_, wire.size() / wire_cell);
    std::byte* cells = writing_->pinned() + half_ * longest_window + filled_ * cell_extent_;
    converter_.decode(wire.first(count * wire_cell), {cells, Count{count}, &cell_}, Count{});
    if (!runs_.empty() && runs_.back().to.base == to.base &&
        runs_.back().first + runs_.back().count == cell) {
      runs_.back().count += count;
    } else {
      runs_.push_back({to, cell, count, cells});
    }
    wire = wire.subspan(count * wire_cell);
    cell += count;
    filled_ += count;
    if (filled_ == capacity) launch_writes();
  }
}

void StagedPayload::launch_writes() {
  writing_->queue().synchronize();  // The other half is filled next.
  for (const Run& run : runs_)
    writing_->queue().write(run.cells, form_, run.to, range_of(run.first, run.count));
  runs_.clear();
  filled_ = 0;
  half_ ^= 1;
}

void StagedPayload::finish() {
  if (writing_) {
    launch_writes();
    writing_->queue().synchronize();
  }
  if (reading_) reading_->queue().synchronize();
  std::ranges::fill(inputs_, Input{});
  reading_.reset();
  writing_.reset();
}

}  // namespace allfold::memory
