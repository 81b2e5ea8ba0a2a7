#include "mpi/native_reduction.hpp"

#include "mpi/native_form.hpp"
#include "mpi/status.hpp"
#include "node/operands.hpp"

namespace allfold::mpi {
namespace {

using node::Piece;

/// Never in place: MPICH 4.0 aborts on some such calls.
class NativeReduction {
 public:
  NativeReduction(const CheckedReduction& checked, const CommunicatorState& comm)
      : call_{checked.call},
        payload_{checked.reduction.payload()},
        form_{checked.reduction},
        comm_{comm} {}

  void run() {
    const bool fits =
        comm_.is_inter() || payload_.units_in(call_.send) * payload_.unit_size() <= native_window;
    if (call_.kind != Collective::reduce_scatter) {
      in_windows(call_.kind, call_.root, call_.send, call_.receive);
    } else if (fits) {
      scatter_at_once();
    } else {
      for (int owner = 0; owner < comm_.size(); ++owner) {
        const Count kept = owner == comm_.rank() ? call_.receive.count : Count{};
        in_windows(Collective::reduce, owner, call_.send_block(owner),
                   {call_.receive.base, kept, call_.receive.layout});
      }
    }
  }

 private:
  [[nodiscard]] Piece all_of(const ConstBuffer& buffer) const {
    return {0, payload_.units_in(buffer).value()};
  }

  void in_windows(Collective kind, int root, const ConstBuffer& send, const Buffer& receive) {
    const Piece whole{0, std::max(all_of(send).count, all_of(receive).count)};
    // Some ranks of an intercommunicator do not know the count, so there it takes one call.
    const std::size_t length = std::max<std::size_t>(
        1, comm_.is_inter() ? whole.count : (native_window / payload_.unit_size()).value());
    for (std::size_t index = 0; index < whole.parts(length); ++index) {
      const Piece piece = whole.part(index, length);
      const int count = narrow<int>(piece.count, "the number of elements");
      stage(send, piece.before(all_of(send).count), receive, piece.before(all_of(receive).count),
            [&](const void* in, void* out) {
              const MPI_Datatype type = form_.type();
              if (kind == Collective::reduce)
                return PMPI_Reduce(in, out, count, type, form_.op(), root, comm_.handle());
              const auto function = kind == Collective::allreduce ? PMPI_Allreduce
                                    : kind == Collective::scan    ? PMPI_Scan
                                                                  : PMPI_Exscan;
              return function(in, out, count, type, form_.op(), comm_.handle());
            });
    }
  }

  void scatter_at_once() {
    std::vector<int> counts(call_.shares_vary ? comm_.size() : 1);
    for (int rank = 0; rank < std::ssize(counts); ++rank) {
      counts[rank] = narrow<int>(all_of(call_.send_block(rank)).count, "the number of elements");
    }
    stage(call_.send, all_of(call_.send), call_.receive, all_of(call_.receive),
          [&](const void* in, void* out) {
            return call_.shares_vary ? PMPI_Reduce_scatter(in, out, counts.data(), form_.type(),
                                                           form_.op(), comm_.handle())
                                     : PMPI_Reduce_scatter_block(in, out, counts[0], form_.type(),
                                                                 form_.op(), comm_.handle());
          });
  }

  /// MPI gets the user's own memory only if it has no padding, which MPI would read and write.
  void stage(const ConstBuffer& send, Piece sent, const Buffer& receive, Piece received,
             NativeCall call) {
    const node::Source source{payload_, send};
    const node::Sink sink{payload_, receive};
    const std::byte* in = payload_.has_padding() || call_.in_place ? nullptr : source.view(sent);
    if (in == nullptr || sent.count == 0) {
      in = input_.at_least(payload_.unit_size().times(std::max<std::size_t>(sent.count, 1)));
      source.encode(sent, input_.data());
    }
    std::byte* out =
        payload_.has_padding() || received.count == 0 ? nullptr : sink.target(received, nullptr);
    // An MPI may write where it owes no result.
    if (out == nullptr)
      out = output_.at_least(
          payload_.unit_size().times(std::max({sent.count, received.count, std::size_t{1}})));
    check(call(in, out));
    form_.rethrow_failure();
    sink.store(received, out);
  }

  const Call& call_;
  memory::Payload& payload_;
  const NativeForm form_;
  const CommunicatorState& comm_;
  memory::Allocation input_;
  memory::Allocation output_;
};

}  // namespace

bool may_forward_as_it_is(const CheckedReduction& checked) {
  const auto& [reduction, call] = checked;
  return reduction.staged() == nullptr && reduction.is_elementwise() &&
         reduction.type().is_predefined() &&
         may_forward_as_it_is(call.kind, call.in_place, reduction.op().builtin(),
                              reduction.layout().root().element, call.send.size());
}

void reduce_natively(const CheckedReduction& checked, const CommunicatorState& comm) {
  NativeReduction{checked, comm}.run();
}

}  // namespace allfold::mpi
