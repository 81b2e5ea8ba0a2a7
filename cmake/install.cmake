# The installed tree names its own parts by relative paths only, so it can be moved.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME allfold)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/allfold)

# allfold_install(TARGET RUN_PATH [EXPORT SET]). An MPI outside the loader's folders stays in the run
# path, as it does in a program that mpicxx links.
function(allfold_install target run_path)
  if(TARGET ${target})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${run_path})
    # CMake would otherwise pad the build tree's run path with empty entries, which mean ".".
    set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                                               BUILD_WITH_INSTALL_RPATH ON)
    install(TARGETS ${target} ${ARGN} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endif()
endfunction()

allfold_install(allfold $ORIGIN EXPORT allfold)
allfold_install(allfold_command "$ORIGIN/${ALLFOLD_BIN_TO_LIB};$ORIGIN/../lib" EXPORT allfold)
get_property(parts GLOBAL PROPERTY ALLFOLD_PARTS)
foreach(part ${parts})
  allfold_install(${part} $ORIGIN)
endforeach()
set_target_properties(allfold_hdf5_plugin PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS allfold_hdf5_plugin DESTINATION ${CMAKE_INSTALL_LIBDIR}/hdf5/plugin)
if(TARGET allfold_command)
  set_target_properties(allfold_command PROPERTIES EXPORT_NAME command)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/allfold-plot TYPE BIN)
endif()
install(DIRECTORY include/allfold TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

install(EXPORT allfold NAMESPACE allfold:: FILE allfold-targets.cmake DESTINATION ${package_folder})
configure_file(cmake/allfold-config.cmake.in package/allfold-config.cmake @ONLY)
write_basic_package_version_file(package/allfold-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/allfold-config.cmake
              ${PROJECT_BINARY_DIR}/package/allfold-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/allfold.pc.in package/allfold.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/allfold.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
