#include "io/netcdf/structure_copy.hpp"

#include <algorithm>
#include <array>

#include "io/file.hpp"

namespace allfold::io::netcdf {
namespace {

using TypeName = std::array<char, NC_MAX_NAME + 1>;

struct UserType {
  UserType(int group, nc_type type) {
    check(ALLFOLD_NC(nc_inq_user_type)(group, type, name.data(), &size, &base, &members, &kind));
  }

  TypeName name{};
  std::size_t size = 0;
  nc_type base = NC_NAT;
  std::size_t members = 0;
  int kind = 0;
};

std::vector<int> listed_by(auto inquire, int group, auto... options) {
  int count = 0;
  check(inquire(group, &count, nullptr, options...));
  std::vector<int> found(count);
  check(inquire(group, &count, found.data(), options...));
  return found;
}

int copy_of(const std::map<int, int>& copies, int original, std::string_view kind) {
  const auto found = copies.find(original);
  if (found == copies.end()) fail(ErrorCode::io, "it uses a {} that the file lacks", kind);
  return found->second;
}

}  // namespace

Values::Values(int group, nc_type type, Count count)
    : group_{group},
      type_{type},
      count_{count},
      bytes_((count * size_in_memory(group, type)).value()) {
  // By name, as the headers before netCDF-C 4.9 lack it.
  if (type != NC_STRING && !has_fixed_size(group, type)) {
    reclaim_ = reinterpret_cast<decltype(reclaim_)>(symbol("nc_reclaim_data"));
  }
}

Values::~Values() {
  if (count_.is_zero()) return;
  if (reclaim_ != nullptr) reclaim_(group_, type_, bytes_.data(), count_.value());
  if (type_ == NC_STRING) {
    ALLFOLD_NC(nc_free_string)(count_.value(), reinterpret_cast<char**>(bytes_.data()));
  }
}

Bytes size_in_memory(int group, nc_type type) {
  return type <= NC_STRING ? size_of_type(type) : Bytes{UserType{group, type}.size};
}

bool has_fixed_size(int group, nc_type type) {
  if (type <= NC_STRING) return type != NC_STRING;
  const UserType described{group, type};
  if (described.kind != NC_COMPOUND) return described.kind != NC_VLEN;
  for (int field = 0; std::cmp_less(field, described.members); ++field) {
    nc_type inner = NC_NAT;
    check(ALLFOLD_NC(nc_inq_compound_fieldtype)(group, type, field, &inner));
    if (!has_fixed_size(group, inner)) return false;
  }
  return true;
}

StructureCopy::StructureCopy(const Dataset& from, const Dataset& to) {
  copy_groups(from.id(), to.id());
  // A type is numbered after those that it is made of, which may be in any group.
  std::map<nc_type, int> homes;
  for (const int group : groups()) {
    for (const nc_type type : listed_by(ALLFOLD_NC(nc_inq_typeids), group)) homes[type] = group;
  }
  for (const auto& [type, group] : homes) copy_type(group, type);
  for (const auto& [group, copy] : groups_) {
    copy_dimensions(group);
    copy_attributes({group}, {copy});
  }
}

std::vector<int> StructureCopy::groups() const {
  std::vector<int> originals;
  originals.reserve(groups_.size());
  for (const auto& [original, copy] : groups_) originals.push_back(original);
  return originals;
}

void StructureCopy::copy_groups(int from, int to) {
  groups_[from] = to;
  for (const int child : listed_by(ALLFOLD_NC(nc_inq_grps), from)) {
    TypeName name{};
    check(ALLFOLD_NC(nc_inq_grpname)(child, name.data()));
    int copy = 0;
    check(ALLFOLD_NC(nc_def_grp)(to, name.data(), &copy));
    copy_groups(child, copy);
  }
}

nc_type StructureCopy::type_like(nc_type type) const {
  return type <= NC_STRING ? type : copy_of(types_, type, "type");
}

void StructureCopy::copy_type(int from, nc_type type) {
  const int to = groups_.at(from);
  const UserType original{from, type};
  const char* name = original.name.data();
  nc_type& copy = types_[type];
  if (original.kind == NC_OPAQUE) {
    check(ALLFOLD_NC(nc_def_opaque)(to, original.size, name, &copy));
  } else if (original.kind == NC_VLEN) {
    check(ALLFOLD_NC(nc_def_vlen)(to, name, type_like(original.base), &copy));
  } else if (original.kind == NC_COMPOUND) {
    check(ALLFOLD_NC(nc_def_compound)(to, original.size, name, &copy));
    copy_fields(from, type, original.members);
  } else {
    check(ALLFOLD_NC(nc_def_enum)(to, original.base, name, &copy));
    for (int member = 0; std::cmp_less(member, original.members); ++member) {
      TypeName label{};
      std::uint64_t value = 0;
      check(ALLFOLD_NC(nc_inq_enum_member)(from, type, member, label.data(), &value));
      check(ALLFOLD_NC(nc_insert_enum)(to, copy, label.data(), &value));
    }
  }
}

void StructureCopy::copy_fields(int from, nc_type type, std::size_t fields) const {
  for (int field = 0; std::cmp_less(field, fields); ++field) {
    TypeName name{};
    std::size_t offset = 0;
    nc_type inner = NC_NAT;
    int axes = 0;
    std::array<int, NC_MAX_VAR_DIMS> lengths{};
    check(ALLFOLD_NC(nc_inq_compound_field)(from, type, field, name.data(), &offset, &inner, &axes,
                                            lengths.data()));
    check(ALLFOLD_NC(nc_insert_array_compound)(groups_.at(from), type_like(type), name.data(),
                                               offset, type_like(inner), axes, lengths.data()));
  }
}

void StructureCopy::copy_dimensions(int from) {
  const std::vector<int> unlimited = listed_by(ALLFOLD_NC(nc_inq_unlimdims), from);
  for (const int dimension : listed_by(ALLFOLD_NC(nc_inq_dimids), from, 0)) {
    TypeName name{};
    std::size_t length = 0;
    check(ALLFOLD_NC(nc_inq_dim)(from, dimension, name.data(), &length));
    if (std::ranges::count(unlimited, dimension) != 0) length = NC_UNLIMITED;
    check(ALLFOLD_NC(nc_def_dim)(groups_.at(from), name.data(), length, &dimensions_[dimension]));
  }
}

Variable StructureCopy::define(Variable original) const {
  std::vector<int> axes;
  for (const Dimension& dimension : original.dimensions()) {
    axes.push_back(copy_of(dimensions_, dimension.id, "dimension"));
  }
  Variable copy{groups_.at(original.group)};
  check(ALLFOLD_NC(nc_def_var)(copy.group, original.name().c_str(), type_like(original.type()),
                               narrow<int>(axes.size()), axes.data(), &copy.id));
  copy_attributes(original, copy);
  return copy;
}

void StructureCopy::copy_attributes(Variable from, Variable to) const {
  for (const Attribute& attribute : from.attributes()) {
    about_file("the attribute " + attribute.name, [&] { copy_attribute(from, to, attribute); });
  }
}

void StructureCopy::copy_attribute(Variable from, Variable to, const Attribute& attribute) const {
  const char* name = attribute.name.c_str();
  Values values{from.group, attribute.type, Count{attribute.length}};
  if (attribute.length != 0) {
    check(ALLFOLD_NC(nc_get_att)(from.group, from.id, name, values.bytes().data()));
  }
  // Old files may have a fill value that does not fit its variable. Only a rename makes one now.
  const bool is_misfit = from.id != NC_GLOBAL && attribute.name == "_FillValue" &&
                         (attribute.type != from.type() || attribute.length != 1);
  const char* first_name = is_misfit ? "_FillValue of the original" : name;
  const int status = ALLFOLD_NC(nc_put_att)(to.group, to.id, first_name, type_like(attribute.type),
                                            attribute.length, values.bytes().data());
  if (status == NC_ENAMEINUSE) {
    // A classic file may have inherited netCDF-4's notes on its own storage.
    if (attribute.name.starts_with('_')) return;
    fail(ErrorCode::io, "netCDF-4 reserves this name: rename the attribute first");
  }
  check(status);
  if (is_misfit) check(ALLFOLD_NC(nc_rename_att)(to.group, to.id, first_name, name));
}

}  // namespace allfold::io::netcdf
