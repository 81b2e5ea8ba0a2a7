# `cpack` in the build folder makes allfold-openmpi, allfold-mpich or allfold-serial. They hold the
# same files, so each takes the place of the others.
set(flavour serial)
if(ALLFOLD_MPI)
  set(flavour ${ALLFOLD_MPI_FAMILY})
  # dpkg-shlibdeps finds the libraries. Our headers need MPI's too, and the command its launcher.
  set(launcher_package_openmpi openmpi-bin)
  set(launcher_package_mpich mpich)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "lib${flavour}-dev, ${launcher_package_${flavour}}")
endif()
# These are opened at run time, if at all, so dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libgomp1)
if(TARGET allfold_command AND TARGET netCDF::netcdf)
  get_target_property(configuration netCDF::netcdf IMPORTED_CONFIGURATIONS)
  get_target_property(soname netCDF::netcdf IMPORTED_SONAME_${configuration})
  string(REPLACE .so. "" package ${soname})
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", ${package}")
endif()

set(CPACK_DEBIAN_PACKAGE_SUGGESTS python3-matplotlib)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME allfold-${flavour})
set(CPACK_PACKAGE_CONTACT "The Allfold developers" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "The C++ library, its headers and the command, with the drop-in
for unchanged programs where the build has an MPI.")
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} allfold /)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_PROVIDES allfold)
set(CPACK_DEBIAN_PACKAGE_CONFLICTS allfold)
set(CPACK_DEBIAN_PACKAGE_REPLACES allfold)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For packages that link liballfold. The modules beside it are not for linking.
file(WRITE ${PROJECT_BINARY_DIR}/package/shlibs
     "liballfold 1 ${CPACK_PACKAGE_NAME} (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/package/shlibs)
include(CPack)
