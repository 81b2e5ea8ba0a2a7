#include "mpi/predefined_types.hpp"

#include <algorithm>

namespace allfold::mpi {
namespace {

using Row = PredefinedTypes::Row;

/// Where types share an element, the first is the one that we hand to MPI.
std::vector<Row> c_types() {
  return {
      {MPI_INT8_T, element_of<std::int8_t>},
      {MPI_INT16_T, element_of<std::int16_t>},
      {MPI_INT32_T, element_of<std::int32_t>},
      {MPI_INT64_T, element_of<std::int64_t>},
      {MPI_UINT8_T, element_of<std::uint8_t>},
      {MPI_UINT16_T, element_of<std::uint16_t>},
      {MPI_UINT32_T, element_of<std::uint32_t>},
      {MPI_UINT64_T, element_of<std::uint64_t>},
      {MPI_FLOAT, element_of<float>},
      {MPI_DOUBLE, element_of<double>},
      {MPI_INT, element_of<int>},
      {MPI_LONG, element_of<long>},
      {MPI_CHAR, element_of<char>},
      {MPI_WCHAR, element_of<wchar_t>},
      {MPI_SIGNED_CHAR, element_of<signed char>},
      {MPI_SHORT, element_of<short>},
      {MPI_LONG_LONG, element_of<long long>},
      {MPI_UNSIGNED_CHAR, element_of<unsigned char>},
      {MPI_UNSIGNED_SHORT, element_of<unsigned short>},
      {MPI_UNSIGNED, element_of<unsigned>},
      {MPI_UNSIGNED_LONG, element_of<unsigned long>},
      {MPI_UNSIGNED_LONG_LONG, element_of<unsigned long long>},
      {MPI_AINT, element_of<MPI_Aint>},
      {MPI_OFFSET, element_of<MPI_Offset>},
      {MPI_COUNT, element_of<MPI_Count>},
      {MPI_LONG_DOUBLE, element_of<long double>},
      {MPI_C_FLOAT_COMPLEX, element_of<std::complex<float>>},
      {MPI_C_DOUBLE_COMPLEX, element_of<std::complex<double>>},
      {MPI_C_LONG_DOUBLE_COMPLEX, element_of<std::complex<long double>>},
      {MPI_CXX_FLOAT_COMPLEX, element_of<std::complex<float>>},
      {MPI_CXX_DOUBLE_COMPLEX, element_of<std::complex<double>>},
      {MPI_CXX_LONG_DOUBLE_COMPLEX, element_of<std::complex<long double>>},
      {MPI_C_BOOL, element_of<bool>},
      {MPI_CXX_BOOL, element_of<bool>},
#ifdef OPEN_MPI
      {MPI_BYTE,
       element_of<std::uint8_t>},  // Open MPI allows arithmetic on it, and programs do it.
#else
      {MPI_BYTE, element_of<std::byte>},
#endif
      {MPI_FLOAT_INT, element_of<Loc<float, int>>},
      {MPI_DOUBLE_INT, element_of<Loc<double, int>>},
      {MPI_LONG_INT, element_of<Loc<long, int>>},
      {MPI_2INT, element_of<Loc<int, int>>},
      {MPI_SHORT_INT, element_of<Loc<short, int>>},
      {MPI_LONG_DOUBLE_INT, element_of<Loc<long double, int>>},
#ifdef MPIX_C_FLOAT16
      {MPIX_C_FLOAT16, element_of<Float16>},
#endif
#ifdef MPIX_BFLOAT16
      {MPIX_BFLOAT16, element_of<BFloat16>},
#endif
  };
}

struct FortranRow {
  MPI_Datatype type;
  Family family;
  bool is_pair = false;
};

/// Their sizes depend on the Fortran compiler, so MPI is asked. A LOGICAL is an integer, 0 or 1.
std::vector<FortranRow> fortran_types() {
  using enum Family;
  return {
      {MPI_INTEGER, signed_integer},
      {MPI_LOGICAL, signed_integer},
      {MPI_CHARACTER, signed_integer},
      {MPI_REAL, floating},
      {MPI_DOUBLE_PRECISION, floating},
      {MPI_COMPLEX, complex},
      {MPI_DOUBLE_COMPLEX, complex},
      {MPI_2INTEGER, signed_integer, true},
      {MPI_2REAL, floating, true},
      {MPI_2DOUBLE_PRECISION, floating, true},
#ifdef MPI_INTEGER8
      {MPI_INTEGER1, signed_integer},
      {MPI_INTEGER2, signed_integer},
      {MPI_INTEGER4, signed_integer},
      {MPI_INTEGER8, signed_integer},
      {MPI_REAL4, floating},
      {MPI_REAL8, floating},
      {MPI_COMPLEX8, complex},
      {MPI_COMPLEX16, complex},
#endif
#ifdef MPI_LOGICAL8
      {MPI_LOGICAL1, signed_integer},
      {MPI_LOGICAL2, signed_integer},
      {MPI_LOGICAL4, signed_integer},
      {MPI_LOGICAL8, signed_integer},
#endif
#ifdef MPI_REAL2
      {MPI_REAL2, floating},
#endif
#ifdef MPI_REAL16
      {MPI_REAL16, floating},
#endif
#ifdef MPI_COMPLEX32
      {MPI_COMPLEX32, complex},
#endif
  };
}

}  // namespace

PredefinedTypes::PredefinedTypes() : rows_{c_types()} {
  for (const auto& [type, family, is_pair] : fortran_types()) {
    int size = 0;
    if (type == MPI_DATATYPE_NULL || PMPI_Type_size(type, &size) != MPI_SUCCESS) continue;
    const Scalar scalar = scalar_with(family, is_pair ? size / 2 : size);
    if (scalar != Scalar::none) rows_.push_back({type, {scalar, is_pair ? scalar : Scalar::none}});
  }
  std::erase_if(rows_, [](const Row& row) { return row.type == MPI_DATATYPE_NULL; });
  layouts_.reserve(rows_.size());
  for (const Row& row : rows_) {
    buckets_[bucket_of(row.type)] = {row.type, &layouts_.emplace_back(Layout::of(row.element))};
  }
}

MPI_Datatype PredefinedTypes::find(Element element) const {
  const auto row = std::ranges::find(rows_, element, &Row::element);
  return row == rows_.end() ? MPI_DATATYPE_NULL : row->type;
}

Scalar scalar_with(Family family, std::size_t size) {
  for (std::size_t row = 0; row < scalar_table.size(); ++row) {
    const auto scalar = static_cast<Scalar>(row);
    if (scalar == Scalar::long_double || scalar == Scalar::complex_long_double) continue;
    if (traits_of(scalar).family == family && traits_of(scalar).size == size) return scalar;
  }
  return Scalar::none;
}

}  // namespace allfold::mpi
