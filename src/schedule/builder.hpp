#pragma once

#include <array>

#include "schedule/step.hpp"

namespace allfold::schedule {

/// Some chunks, and where they lie.
struct Value {
  Place place = nowhere;
  Range chunks;

  /// Some of these chunks, where they are.
  [[nodiscard]] Value part(Range some) const {
    return {place < 0 ? place : place + some.first - chunks.first, some};
  }
  /// The same slots, used for other chunks.
  [[nodiscard]] Value holding(Range others) const { return {place, others}; }
};

/// Writes down one rank's steps. An algorithm states them as if each ended at once; the builder
/// adds the waits that this needs, and leaves out copies that the rank's `Access` makes needless.
class Builder {
 public:
  Builder(Collective kind, Access access, bool has_streams);

  /// See `Shape::has_streams`.
  [[nodiscard]] bool has_streams() const { return has_streams_; }

  /// Fresh slots.
  Value spare(Range chunks);

  /// `value` in wire form: where it is, or else encoded into `room`.
  Value read(Value value, Value room);
  /// Where to produce what is bound for `sink`: there if it takes wire form, or else in `room`.
  [[nodiscard]] Value target(Value sink, Value room) const;
  [[nodiscard]] bool overlap(Value one, Value other) const;

  void send(Value value, int peer);
  void receive(Value value, int peer);
  void combine(Value left, Value right, Value out);
  /// At least one of the two must be in wire form.
  void copy(Value from, Value to);
  void node_step(Action action, Value from, Value to, int local_root);
  /// The next step waits for all transfers. Urgent sends then do not share the link with later
  /// ones.
  void await_transfers() { due_ = under_way_; }

  Schedule finish() && { return std::move(schedule_); }

 private:
  [[nodiscard]] bool is_wire(Value value) const;
  void add(Step step);
  std::uint8_t free_transfer(Step& step);

  Collective kind_;
  Access access_;
  bool has_streams_;
  Schedule schedule_;
  Transfers under_way_ = 0;
  Transfers due_ = 0;
  std::array<std::size_t, max_transfers> started_by_{};
};

}  // namespace allfold::schedule
