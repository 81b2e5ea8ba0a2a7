# ALLFOLD_BIN_TO_LIB leads from the installed command to the installed libraries.
set(ALLFOLD_BIN_TO_LIB ../lib)
if(ALLFOLD_INSTALL)
  include(GNUInstallDirs)
  file(RELATIVE_PATH ALLFOLD_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
endif()
