#pragma once

#include <string>

namespace allfold::testing {

/// Reads all of a .npy file, a .afz file or a compressed buffer, whichever the bytes look like.
/// Gives false if they are refused as damaged. Any other exception is a fault, and passes.
bool read_whole(const std::string& bytes);

/// Makes the checksums fit the bytes, so that damage reaches the code behind them.
std::string resealed(std::string bytes);

}  // namespace allfold::testing
