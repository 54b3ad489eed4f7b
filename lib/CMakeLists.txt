add_library(needle_objects OBJECT)
target_include_directories(needle_objects PRIVATE "${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(needle_objects PRIVATE NEEDLE_VERSION_TEXT="${PROJECT_VERSION}")

# A folder includes only from the rows above its own.
foreach(layer
    base
    column store auth
    parquet expr sort
    catalog source
    index iceberg_writer
    query prepare
    advise iceberg_rewrite
    lake
    ingest
    sql
    tenant)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt")
    add_subdirectory(${layer})
  endif()
endforeach()

get_property(link_flags GLOBAL PROPERTY NEEDLE_LINK_FLAGS)
list(APPEND link_flags -lm -pthread)
list(REMOVE_DUPLICATES link_flags)
set(NEEDLE_LINK_FLAGS "${link_flags}" PARENT_SCOPE)

add_library(needle SHARED $<TARGET_OBJECTS:needle_objects>)
add_library(needle_static STATIC $<TARGET_OBJECTS:needle_objects>)
set_target_properties(needle PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
# It stays loaded: its idle threads and its fork handlers point into it.
target_link_options(needle PRIVATE "LINKER:-z,nodelete")
set_target_properties(needle_static PROPERTIES OUTPUT_NAME needle)
foreach(library needle needle_static)
  target_link_libraries(${library} PRIVATE ${link_flags})
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  add_library(needle::${library} ALIAS ${library})
endforeach()

# What the programs link: the public API, and lib/base. They take the static library, so that they run from
# anywhere and have one library fewer to load. A wheel already holds the shared library, so there it comes
# first. It does not export lib/base, and the linker takes just those files from the static library.
add_library(needle_frontend INTERFACE)
target_link_libraries(needle_frontend INTERFACE $<$<BOOL:${SKBUILD}>:needle> needle_static)
target_include_directories(needle_frontend INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
