#pragma once

#include <limits>

namespace allfold::codec {

/// The few lowest and highest distinct numbers of a set, outermost first. They do not depend on the
/// order of the numbers, so tiles and GPU threads can each gather a part.
struct Extremes {
  static constexpr int depth = 4;
  static constexpr double none = std::numeric_limits<double>::infinity();

  /// A place that no number has taken is infinite, with the sign that any number beats.
  double lowest[depth] = {none, none, none, none};
  double highest[depth] = {-none, -none, -none, -none};

  /// Ignores what is not finite.
  constexpr void add(double number) {
    const bool is_outside = number < lowest[depth - 1] || number > highest[depth - 1];
    if (!is_outside || number == none || number == -none) return;
    insert(lowest, number, 1);
    insert(highest, number, -1);
  }

  constexpr void add(const Extremes& other) {
    for (int place = 0; place < depth; ++place) {
      insert(lowest, other.lowest[place], 1);
      insert(highest, other.highest[place], -1);
    }
  }

  friend bool operator==(const Extremes&, const Extremes&) = default;

 private:
  static constexpr void insert(double (&sorted)[depth], double number, double direction) {
    if (direction * number >= direction * sorted[depth - 1]) return;
    for (double& held : sorted) {
      if (number == held) return;
      if (direction * number > direction * held) continue;
      const double displaced = held;
      held = number;
      number = displaced;
    }
  }
};

}  // namespace allfold::codec
