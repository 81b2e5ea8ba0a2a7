#pragma once

#include "allfold/allocator.hpp"     // IWYU pragma: export
#include "allfold/communicator.hpp"  // IWYU pragma: export
#include "allfold/compress.hpp"      // IWYU pragma: export
#include "allfold/error.hpp"         // IWYU pragma: export
#include "allfold/graph.hpp"         // IWYU pragma: export
#include "allfold/reduce_local.hpp"  // IWYU pragma: export
#include "allfold/version.hpp"       // IWYU pragma: export
#include "allfold/window.hpp"        // IWYU pragma: export
