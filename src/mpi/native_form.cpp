#include "mpi/native_form.hpp"

#include <array>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "kernels/kernel_set.hpp"
#include "mpi/cached_handle.hpp"
#include "mpi/operation.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

using OpFunction = void(void* in, void* inout, NativeCount* count, MPI_Datatype* type);

template <OpFunction* function, bool commutes>
MPI_Op cached_op() {
  static constinit CachedHandle<MPI_Op> cached;
  return cached.get([] {
    MPI_Op op = MPI_OP_NULL;
    check(ALLFOLD_WIDEST(PMPI_Op_create)(function, commutes ? 1 : 0, &op));
    return op;
  });
}

template <BuiltinOp op>
void combine_predefined(void* in, void* inout, NativeCount* count, MPI_Datatype* type) {
  auto* right = static_cast<std::byte*>(inout);
  const auto kernel = kernels::active_kernels().array(op, predefined_layout(*type)->root().element);
  kernel(static_cast<const std::byte*>(in), right, right, static_cast<std::size_t>(*count));
}

/// Allfold's kernel for `op`, as a user op on any predefined type.
MPI_Op kernel_as_op(BuiltinOp op) {
  static constexpr auto ops = []<std::size_t... row>(std::index_sequence<row...>) {
    return std::array{&cached_op<combine_predefined<static_cast<BuiltinOp>(row)>,
                                 Op{static_cast<BuiltinOp>(row)}.commutes()>...};
  }(std::make_index_sequence<builtin_op_count>{});
  return ops[static_cast<std::size_t>(op)]();
}

/// An op's function gets no context but the datatype, so each form has a type of its own.
struct Registry {
  std::mutex mutex;
  std::unordered_map<MPI_Datatype, NativeForm*> forms;
};

Registry& registry() {
  // Never destroyed: a program may call MPI from an exit handler.
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

bool mpi_arithmetic_is_trusted(BuiltinOp op, Element element) {
  const ScalarTraits& scalar = traits_of(element.value);
  if (element.is_pair() || (scalar.size != 4 && scalar.size != 8)) return false;
  const bool is_signed = scalar.family == Family::signed_integer;
  const bool is_integer = is_signed || scalar.family == Family::unsigned_integer;
  switch (op) {
    case sum:
    case prod: return is_integer || scalar.family == Family::floating;
    case min:
    case max: return is_signed;
    case bit_and:
    case bit_or:
    case bit_xor: return is_integer;
    default: return false;
  }
}

MPI_Op native_op(BuiltinOp op, Element element) {
  return mpi_arithmetic_is_trusted(op, element) ? predefined_op(op) : kernel_as_op(op);
}

NativeForm::NativeForm(memory::Payload& payload, Count units_per_item)
    : units_per_item_{units_per_item},
      type_{OwnedType::of_bytes(units_per_item * payload.unit_size())},
      op_{payload.commutes() ? cached_op<combine_units, true>()
                             : cached_op<combine_units, false>()},
      payload_{&payload} {
  const std::scoped_lock lock{registry().mutex};
  registry().forms[type()] = this;
}

NativeForm::~NativeForm() {
  const std::scoped_lock lock{registry().mutex};
  registry().forms.erase(type());
}

void NativeForm::rethrow_failure() const {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's.
void NativeForm::combine_units(void* in, void* inout, NativeCount* count, MPI_Datatype* type) {
  NativeForm* form = [&] {
    const std::scoped_lock lock{registry().mutex};
    return registry().forms.at(*type);
  }();
  auto* right = static_cast<std::byte*>(inout);
  try {
    form->payload_->combine(static_cast<const std::byte*>(in), right, right,
                            form->units_per_item_.times(narrow<std::size_t>(*count)));
  } catch (...) {
    form->failure_ = std::current_exception();  // It must not unwind through MPI.
  }
}

}  // namespace allfold::mpi
