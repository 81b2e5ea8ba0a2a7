#include "allfold/version.hpp"

namespace allfold {

std::string_view version() { return ALLFOLD_VERSION; }

}  // namespace allfold
