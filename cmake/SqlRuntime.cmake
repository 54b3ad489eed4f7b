# What SQL needs at run time lies in the folder `needle` beside libneedle, in the build tree and once installed:
# the worker, DuckDB's library with its licence, and the script that fetches that library. lib/sql/locate.h says
# how programs find the folder.
set(sql_folder "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/needle")
set(fetch "${sql_folder}/fetch-duckdb.sh")
configure_file(cmake/fetch-duckdb.sh "${fetch}" COPYONLY)

# A failed download does not fail the build, since only SQL needs DuckDB. The next build tries again.
add_custom_command(OUTPUT "${sql_folder}/libduckdb.so"
  COMMAND "${fetch}" || "${CMAKE_COMMAND}" -E echo "warning: SQL will not work until you run ${fetch}"
  DEPENDS "${fetch}"
  COMMENT "Fetching DuckDB"
  VERBATIM)
add_custom_target(needle_sql_runtime ALL DEPENDS "${sql_folder}/libduckdb.so")
add_dependencies(needle_sql_runtime needle_sql_worker)
foreach(target needle needle_cli needled)
  add_dependencies(${target} needle_sql_runtime)
endforeach()

# needle_install_sql_runtime(libdir component)
function(needle_install_sql_runtime libdir component)
  set(where DESTINATION "${libdir}/needle" COMPONENT ${component})
  install(TARGETS needle_sql_worker RUNTIME ${where})
  install(PROGRAMS "${fetch}" ${where})
  install(FILES "${sql_folder}/libduckdb.so" "${sql_folder}/LICENSE.duckdb" ${where} OPTIONAL)
endfunction()
needle_install_sql_runtime("${CMAKE_INSTALL_LIBDIR}" runtime)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY "${CMAKE_INSTALL_FULL_BINDIR}"
  OUTPUT_VARIABLE bin_to_lib)
set_property(SOURCE lib/sql/locate.c TARGET_DIRECTORY needle_objects APPEND PROPERTY COMPILE_DEFINITIONS
  "NEEDLE_BIN_TO_LIB=\"${bin_to_lib}\"" "NEEDLE_INSTALL_LIBDIR=\"${CMAKE_INSTALL_FULL_LIBDIR}\"")

# A program that links the static library may lie anywhere, so it learns the library's folder through its run
# path, which CMake derives from link directories. Needle's own programs lie beside that folder and need none.
set_target_properties(needle_cli needled PROPERTIES NEEDLE_OWN_PROGRAM ON)
target_link_directories(needle_static INTERFACE
  "$<BUILD_INTERFACE:$<$<NOT:$<BOOL:$<TARGET_PROPERTY:NEEDLE_OWN_PROGRAM>>>:${CMAKE_LIBRARY_OUTPUT_DIRECTORY}>>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}>")
list(APPEND NEEDLE_LINK_FLAGS "-Wl,-rpath,\${libdir}")
