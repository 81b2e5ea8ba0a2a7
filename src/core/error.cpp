#include "core/error.hpp"

namespace allfold {

void throw_formatted(ErrorCode code, fmt::string_view format, fmt::format_args arguments) {
  throw Error{code, fmt::vformat(format, arguments)};
}

}  // namespace allfold
