#pragma once

#include <optional>

#include "mpi/datatype.hpp"
#include "rma/peers.hpp"
#include "rma/update.hpp"

namespace allfold::mpi::rma {

constexpr bool is_comparable(Element element) {
  return !element.is_pair() &&
         (element.value <= Scalar::uint64 || element.value >= Scalar::boolean);
}

/// Checks a call's arguments, all but its epoch and the regions of a dynamic window.
class CheckedAccumulate {
 public:
  /// The target is a rank of the window.
  CheckedAccumulate(const AccumulateCall& access, const Peers& peers);

  [[nodiscard]] const Update& update() const { return update_; }

 private:
  Count elements_of(const char* name, const ConstBuffer& buffer) const;
  void place_target(std::int64_t displacement, const Peers& peers);

  Datatype target_type_;
  std::optional<Datatype> origin_type_;
  std::optional<Datatype> result_type_;
  Update update_{};
};

/// Throws `outside_window` unless every entry of the target lies in attached memory.
void require_attached(const Update& update, const Regions& regions);

}  // namespace allfold::mpi::rma
