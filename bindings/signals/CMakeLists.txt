add_library(needle_bus_errors OBJECT bus_errors.c)
target_include_directories(needle_bus_errors PUBLIC . PRIVATE "${PROJECT_SOURCE_DIR}/include")
