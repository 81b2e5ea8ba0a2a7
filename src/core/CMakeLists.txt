allfold_layer(core SOURCES element.cpp error.cpp launcher.cpp layout.cpp layout_walk.cpp op.cpp overlap.cpp
                           process.cpp settings.cpp type_signature.cpp threads.cpp)
target_link_libraries(allfold_core PUBLIC fmt::fmt PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

target_sources(allfold_core PRIVATE version.cpp)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS
                                                   ALLFOLD_VERSION="${PROJECT_VERSION}")
