add_library(scopepack-orc STATIC dwarf.cpp plugin.cpp thread.cpp units.cpp)
spk_publish(scopepack-orc orc)
target_compile_features(scopepack-orc PUBLIC cxx_std_17)
target_link_libraries(scopepack-orc PUBLIC scopepack-stubs scopepack::llvm)
spk_add_warnings(scopepack-orc)

# LLVM is often built without type information, and then its classes cannot be extended with it.
target_compile_options(scopepack-orc PRIVATE -fno-rtti)
# Linking is LLVM's work far more than ours, and its headers are slow to optimize.
set_source_files_properties(dwarf.cpp plugin.cpp units.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
