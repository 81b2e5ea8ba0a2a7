allfold_test(codec SOURCES bounds_test.cpp compact_test.cpp damage_test.cpp format_test.cpp same_bytes_test.cpp
                           fields.cpp hostile_streams.cpp
                   USES codec)
