#pragma once

#include <variant>

#include "allfold/options.hpp"
#include "memory/plain_payload.hpp"
#include "memory/sum_payload.hpp"
#include "mpi/device/device_route.hpp"
#include "mpi/operation.hpp"

namespace allfold::mpi {

/// The checked type and op of a collective reduction, and the form in which its data travels.
class Reduction {
 public:
  Reduction(const AnyType& type, const AnyOp& op, const Options& options, int ranks);

  [[nodiscard]] const Datatype& type() const { return type_; }
  [[nodiscard]] const Layout& layout() const { return type_.layout(); }
  [[nodiscard]] Op op() const { return operation_.op(); }
  [[nodiscard]] memory::Payload& payload() const { return *payload_; }

  /// Whether a unit is one plain element, so that MPI could carry the data in a type of its own.
  [[nodiscard]] bool is_elementwise() const {
    return std::holds_alternative<memory::ElementPayload>(forms_);
  }

  /// For a route on which one rank sees all operands of an element. It comes before `adapt_to`.
  void fold_at_once();

  /// Makes `payload` work on the call's buffers, wherever they lie.
  void adapt_to(const Call& call, int ranks, const Options& options) {
    if (memory::device() != nullptr) stage_for(call, ranks, options);
  }
  /// Null if the buffers are on the host and follow no stream.
  [[nodiscard]] memory::StagedPayload* staged() const { return staged_.get(); }
  /// Nothing if only the host has the arithmetic.
  [[nodiscard]] std::optional<DeviceWork> device_work() const;

 private:
  void stage_for(const Call& call, int ranks, const Options& options);

  Datatype type_;
  Operation operation_;
  std::variant<std::monostate, memory::ElementPayload, memory::ItemPayload, memory::SumPayload,
               std::unique_ptr<memory::Payload>>
      forms_;
  bool is_widened_ = false;
  bool is_binned_ = false;
  std::unique_ptr<memory::StagedPayload> staged_;
  memory::Payload* payload_;
};

}  // namespace allfold::mpi
