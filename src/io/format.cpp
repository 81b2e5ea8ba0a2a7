#include "io/format.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "io/afz_header.hpp"
#include "io/npy_header.hpp"
#include "io/words.hpp"

namespace allfold::io {
namespace {

using namespace std::string_view_literals;

struct Naming {
  Format format;
  std::string_view extensions;  ///< The usual one comes first.
};

constexpr auto namings = std::to_array<Naming>({
    {Format::npy, ".npy"},
    {Format::afz, ".afz"},
    {Format::netcdf, ".nc .nc4 .cdf .netcdf"},
    {Format::text, ".txt"},
    {Format::raw, ".raw .bin .f32 .f64"},
    {Format::foreign,
     ".npz .zip .gz .bz2 .xz .zst .tar .tgz .h5 .hdf5 .he5 .hdf .h4 .nc3 .zarr .grib .grib2 .grb "
     ".grb2 "
     ".mat .fits .tif .tiff .png .jpg .pdf .csv .tsv .json .xlsx .parquet .pkl .pt"},
});

struct Signature {
  std::string_view magic;
  Format format;
  std::string_view advice = {};
};

constexpr std::string_view hdf5_magic = "\x89HDF\r\n\x1a\n";
constexpr std::string_view zip_advice =
    "a .npz or zip archive: unzip it, and name the .npy files inside";

// Each is long enough that raw numbers are all but certain not to start with it.
constexpr auto signatures = std::to_array<Signature>({
    {npy_magic, Format::npy},
    {afz_magic, Format::afz},
    {"AFB\1", Format::buffer},
    {"AFB\2", Format::buffer},
    {"CDF\1", Format::netcdf},
    {"CDF\2", Format::netcdf},
    {"CDF\5", Format::netcdf},
    {"PK\3\4", Format::foreign, zip_advice},
    {"PK\5\6", Format::foreign, zip_advice},
    {"BZh91AY", Format::foreign, "compressed with bzip2: bunzip2 it first"},
    {"\xfd\x37zXZ", Format::foreign, "compressed with xz: unxz it first"},
    {"\x28\xb5\x2f\xfd", Format::foreign, "compressed with zstd: unzstd it first"},
    {"\x0e\3\x13\1", Format::foreign, "HDF4: convert it to netCDF first"},
    {"GRIB", Format::foreign, "GRIB: convert it to netCDF first"},
    {"version http", Format::foreign, "a Git LFS pointer: fetch the real file with `git lfs pull`"},
});

/// The method is deflate, and three of the flags are reserved.
bool is_gzip(std::string_view prefix) {
  return prefix.starts_with("\x1f\x8b\x08"sv) && prefix.size() > 3 && (prefix[3] & 0xe0) == 0;
}

/// HDF5 starts at 0, or after a user's block of 512 bytes times a power of 2.
bool is_hdf5(const File& file) {
  const std::size_t size = file.size().value();
  std::string found(hdf5_magic.size(), '\0');
  for (std::size_t at = 0; at + found.size() <= size; at = std::max<std::size_t>(512, 2 * at)) {
    file.read(Bytes{at}, std::as_writable_bytes(std::span{found}));
    if (found == hdf5_magic) return true;
  }
  return false;
}

}  // namespace

std::string extension_of(const std::string& path) {
  return lower_case(std::filesystem::path{path}.extension().string());
}

Format format_named_by(const std::string& path) {
  const std::string extension = extension_of(path);
  for (const Naming& naming : namings) {
    if (has_word(naming.extensions, extension)) return naming.format;
  }
  return Format::unknown;
}

Format format_held_by(const File& file) {
  const std::string prefix = file.first_bytes(Bytes{16});
  if (is_gzip(prefix)) fail(ErrorCode::io, "this is compressed with gzip: gunzip it first");
  for (const Signature& signature : signatures) {
    if (!prefix.starts_with(signature.magic)) continue;
    if (signature.format == Format::foreign) fail(ErrorCode::io, "this is {}", signature.advice);
    return signature.format;
  }
  return is_hdf5(file) ? Format::netcdf : Format::unknown;
}

void require_name_for(Format content, const std::string& path) {
  const Format named = format_named_by(path);
  if (named == content || named == Format::unknown) return;
  const std::string usual =
      words_in(std::ranges::find(namings, content, &Naming::format)->extensions).front();
  fail(ErrorCode::invalid_argument,
       "this would hold {} data under another format's name: name it *{}", usual, usual);
}

}  // namespace allfold::io
