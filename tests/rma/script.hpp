#pragma once

#include <deque>
#include <string>

#include "../mpi/modelled_data.hpp"
#include "driven_window.hpp"

namespace allfold::testing {

/// Random operations of one origin on the same items of one target, and what they must give. Both
/// ranks make it from the same seed.
class Script {
 public:
  /// The longest operation has about `bytes` of payload. The first one has `op`.
  Script(std::uint64_t seed, Element element, BuiltinOp op, std::size_t bytes);

  [[nodiscard]] const std::string& description() const { return description_; }

  void prepare_target(std::span<std::byte> window) const;
  void issue(DrivenWindow& window, int target) const;
  /// These compare holes and guard bytes too.
  [[nodiscard]] bool target_is_right(std::span<const std::byte> window) const;
  [[nodiscard]] bool origin_is_right() const;

 private:
  struct Operand {
    Operand(const ModelledType& type, const Packed& before, const Packed& after);

    mpi::rma::Items items;
    ModelledBuffer actual;
    ModelledBuffer expected;
  };

  struct Step {
    AccumulateCall::Kind kind;
    BuiltinOp op;
    std::size_t elements;
    const Operand* origin;
    const Operand* result;
    const Operand* compare;
  };

  const ModelledType& draw_type();
  [[nodiscard]] Packed draw_values(std::size_t elements);
  /// Adds a step on the first `elements` of `state`, and applies it there.
  void add_step(AccumulateCall::Kind kind, BuiltinOp op, const ModelledType& origin_type,
                const ModelledType& result_type, std::size_t elements, Packed& state);

  Random random_;
  Element element_;
  std::deque<ModelledType> types_;  ///< The plain element comes first.
  std::deque<Operand> operands_;
  std::vector<Step> steps_;
  const ModelledType* target_type_ = nullptr;
  const Operand* target_ = nullptr;
  std::size_t target_start_ = 0;  ///< Where the window holds `target_`'s bytes.
  std::string description_;
};

}  // namespace allfold::testing
