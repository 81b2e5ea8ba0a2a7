# Fails unless LIBRARY exports exactly the names in exports/ that GROUPS picks, or only names that
# match PATTERN. Parameters are left out of a name, as their types differ between MPIs.
cmake_policy(VERSION 3.25)
execute_process(COMMAND ${NM} --dynamic --defined-only --demangle ${LIBRARY} OUTPUT_VARIABLE table
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[[(][^\n]*" "" table "${table}")
string(REGEX MATCHALL "[^\n]+" exported "${table}")
list(TRANSFORM exported REPLACE "^[0-9a-f]+ . " "")
list(REMOVE_DUPLICATES exported)
if(NOT exported)
  message(FATAL_ERROR "${LIBRARY} exports nothing")
endif()

set(public)
string(REPLACE "," ";" GROUPS "${GROUPS}")
foreach(group ${GROUPS})
  file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/exports/${group}.txt names)
  list(APPEND public ${names})
endforeach()

set(missing ${public})
list(REMOVE_ITEM missing ${exported})
list(REMOVE_ITEM exported ${public})
if(PATTERN)
  list(FILTER exported EXCLUDE REGEX "${PATTERN}")
endif()
if(missing OR exported)
  list(JOIN missing "\n  " missing)
  list(JOIN exported "\n  " exported)
  message(FATAL_ERROR "${LIBRARY} differs from ${CMAKE_CURRENT_LIST_DIR}/exports.\n"
                      "Public, but not exported:\n  ${missing}\nExported, but not public:\n  ${exported}")
endif()
