#pragma once

#include "engine/payloads.hpp"
#include "mpi/checked_call.hpp"
#include "mpi/flat_buffer.hpp"
#include "mpi/native_form.hpp"
#include "mpi/status.hpp"
#include "mpi/user_ops.hpp"

namespace allfold::mpi {

/// A call that the underlying MPI carries, in any timing, as one collective that avoids its faults.
///
/// That collective's counts, unit and use of MPI_IN_PLACE follow from what all ranks share. So each
/// rank decides alone whether the MPI gets its buffers, or copies in wire form.
///
/// Movers go as plain bytes: both MPIs pick algorithms and segments by a type's size, which may
/// differ between ranks, and both have faults in packing. A reduction's op is Allfold's kernel,
/// unless the MPI's own is trusted.
class Forwarded {
 public:
  /// Touches no buffer. Only a persistent call is collective here.
  Forwarded(const CheckedCall& checked, engine::Form form, const CommunicatorState& comm,
            MPI_Info info);
  Forwarded(const Forwarded&) = delete;
  Forwarded& operator=(const Forwarded&) = delete;
  ~Forwarded();

  /// Whether the MPI works on the program's own buffers, with a type and an op that outlive this.
  [[nodiscard]] bool is_direct() const { return is_direct_; }

  /// For a direct call on plain arrays, whose buffers have moved.
  void follow_buffers() {
    if (passes_send_) native_.send = call_.send.base;
    if (passes_receive_) native_.receive = call_.receive.base;
  }

  void run() {
    if (!is_direct_) read_input();
    check(native_.issue(Timing::blocking, MPI_INFO_NULL, nullptr));
    if (!is_direct_) write_result();
  }
  void start();
  /// Whether a started call has ended. Throws its error.
  bool progress();
  /// The MPI's request for a started nonblocking call, if that needs nothing more of this object.
  std::optional<MPI_Request> release_request() {
    if (!is_direct_ || call_.shares_vary || timing_ != Timing::nonblocking) return std::nullopt;
    return std::exchange(request_, MPI_REQUEST_NULL);
  }
  [[nodiscard]] MPI_Request request() const { return request_; }

 private:
  void describe_move(const CheckedCall& checked, bool is_root, int processes);
  void describe_reduction(const CheckedCall& checked, engine::Form form, int rank);
  void choose_arithmetic(const CheckedCall& checked, engine::Form form, Count units_per_item);
  void place_operands(int rank);
  [[nodiscard]] Bytes wire_size(Count items) const;
  void read_input();
  void write_result();

  const Call& call_;
  Timing timing_;
  NativeCall native_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  bool is_direct_ = false;
  bool passes_send_ = false;
  bool passes_receive_ = false;
  engine::Payloads payloads_;
  OwnedType type_;

  std::optional<FlatBuffer> from_;
  std::optional<FlatBuffer> to_;

  std::optional<OpHold> op_hold_;
  std::optional<NativeForm> form_;
  memory::Allocation input_;
  memory::Allocation output_;
  std::span<std::byte> staged_input_;
  std::span<std::byte> staged_result_;
};

}  // namespace allfold::mpi
