#include "mpi/type_contents.hpp"

#include "mpi/predefined_types.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

#ifdef ALLFOLD_HAS_LARGE_COUNTS
using Length = MPI_Count;
#else
using Length = int;
#endif

struct Envelope {
  Length integers = 0;
  Length addresses = 0;
  Length large = 0;
  Length types = 0;
  int combiner = MPI_COMBINER_NAMED;
};

int read_envelope(MPI_Datatype type, Envelope& out) {
#ifdef ALLFOLD_HAS_LARGE_COUNTS
  return PMPI_Type_get_envelope_c(type, &out.integers, &out.addresses, &out.large, &out.types,
                                  &out.combiner);
#else
  return PMPI_Type_get_envelope(type, &out.integers, &out.addresses, &out.types, &out.combiner);
#endif
}

void free_unless_predefined(MPI_Datatype& type) {
  Envelope envelope;
  read_envelope(type, envelope);
  const int combiner = envelope.combiner;
  if (combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_REAL &&
      combiner != MPI_COMBINER_F90_COMPLEX && combiner != MPI_COMBINER_F90_INTEGER) {
    PMPI_Type_free(&type);
  }
}

}  // namespace

std::optional<PlainVector> PlainVector::of(MPI_Datatype type) {
  Envelope envelope;
  check(read_envelope(type, envelope));
  if (envelope.combiner != MPI_COMBINER_VECTOR || envelope.large != 0) return std::nullopt;
  PlainVector vector{};
  MPI_Aint unused = 0;
  check(PMPI_Type_get_contents(type, 3, 0, 1, vector.numbers.data(), &unused, &vector.item));
  if (predefined_layout(vector.item) != nullptr) return vector;
  free_unless_predefined(vector.item);
  return std::nullopt;
}

TypeContents::TypeContents(MPI_Datatype type) {
  Envelope envelope;
  check(read_envelope(type, envelope));
  combiner_ = envelope.combiner;
  if (combiner_ == MPI_COMBINER_NAMED) return;
  integers_.resize(envelope.integers);
  addresses_.resize(envelope.addresses);
  large_.resize(envelope.large);
  types_.resize(envelope.types);
#ifdef ALLFOLD_HAS_LARGE_COUNTS
  check(PMPI_Type_get_contents_c(type, envelope.integers, envelope.addresses, envelope.large,
                                 envelope.types, integers_.data(), addresses_.data(), large_.data(),
                                 types_.data()));
#else
  check(PMPI_Type_get_contents(type, envelope.integers, envelope.addresses, envelope.types,
                               integers_.data(), addresses_.data(), types_.data()));
#endif
}

TypeContents::~TypeContents() {
  for (MPI_Datatype& type : types_) free_unless_predefined(type);
}

}  // namespace allfold::mpi
