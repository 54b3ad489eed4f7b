# Each test_*.c is one cmocka program. It links the static library, so it can reach internal functions.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
if(NOT NEEDLE_WITH_ICEBERG)
  list(FILTER sources EXCLUDE REGEX "test_iceberg")
endif()
if(NOT NEEDLE_WITH_ICEBERG OR NOT NEEDLE_WITH_DELTA)
  list(FILTER sources EXCLUDE REGEX "/test_tables\\.c$")
endif()
if(NOT NEEDLE_WITH_WRITER)
  list(FILTER sources EXCLUDE REGEX "/test_writer_[a-z]+\\.c$")
endif()
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/lib")
  target_include_directories(${name} SYSTEM PRIVATE $<TARGET_PROPERTY:needle_objects,INCLUDE_DIRECTORIES>)
  target_link_libraries(${name} PRIVATE needle_static PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

pkg_check_modules(SNAPPY REQUIRED IMPORTED_TARGET snappy)
target_link_libraries(test_snappy PRIVATE PkgConfig::SNAPPY)

if(NEEDLE_WITH_WRITER)
  target_compile_definitions(test_writer_thrift PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endif()

# The simulation puts a fault point into each call to the catalog and the store, and plays clock and chance.
foreach(function catalog_commit random reader_read sidecar_load sqlite_connect store_list store_remove upload_commit
                 upload_write wall_ms)
  target_link_options(test_lake_simulation PRIVATE "LINKER:--wrap=needle__${function}")
endforeach()
