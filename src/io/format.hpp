#pragma once

// What a file's name and its first bytes say about its format.

#include <string>

#include "io/file.hpp"

namespace allfold::io {

enum class Format : std::uint8_t { unknown, npy, afz, buffer, netcdf, text, raw, foreign };

/// In lower case, with its dot.
std::string extension_of(const std::string& path);

Format format_named_by(const std::string& path);

/// By the content. Throws `io`, with advice, for a well-known format that is not read.
Format format_held_by(const File& file);

/// Throws `invalid_argument` if the name promises another format than `content`.
void require_name_for(Format content, const std::string& path);

}  // namespace allfold::io
