#include "core/element.hpp"

namespace allfold {

std::string name_of(Element element) {
  if (!element.is_pair()) return std::string{traits_of(element.value).name};
  return fmt::format("Loc<{}, {}>", traits_of(element.value).name, traits_of(element.index).name);
}

}  // namespace allfold
