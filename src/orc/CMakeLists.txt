add_library(scopepack-orc STATIC dwarf.cpp plugin.cpp thread.cpp units.cpp)
spk_publish(scopepack-orc orc)
target_compile_features(scopepack-orc PUBLIC cxx_std_17)
target_link_libraries(scopepack-orc PUBLIC scopepack-stubs scopepack::llvm)
target_compile_options(scopepack-orc PRIVATE -fexceptions) # a project on LLVM often turns them off
spk_add_warnings(scopepack-orc)

# Linking is LLVM's work far more than ours, and its headers are slow to optimize.
set_source_files_properties(dwarf.cpp plugin.cpp units.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
