allfold_layer(
  schedule
  SOURCES builder.cpp
          catalogue.cpp
          checker.cpp
          compressed.cpp
          direct.cpp
          doubling.cpp
          halving.cpp
          hierarchy.cpp
          node_map.cpp
          ring.cpp
          scan.cpp
          symbolic_rank.cpp
          table.cpp
          trees.cpp
          tuning.cpp
          tuning_text.cpp
  USES core)
# Only tests call the checker. In objects of its own, it stays out of the libraries.
set_source_files_properties(checker.cpp symbolic_rank.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
