# The program in which DuckDB runs. Of the library it needs only the two lowest layers, which it compiles for itself:
# the shadow memory and threads of ASan and TSan fit neither its memory limit nor its fork server.
pkg_check_modules(NEEDLE_DEP_libseccomp REQUIRED QUIET libseccomp)
get_target_property(base_sources needle_objects SOURCES)
list(FILTER base_sources INCLUDE REGEX "/lib/(base|column)/[^/]*$")
add_library(needle_sql_base STATIC ${base_sources} ../wire.c ../wire_column.c)

add_executable(needle_sql_worker
  binding.c cut.c database.c early_scan.c huge_pages.c join_keys.c key_queries.c lanes.c library.c long_decimals.c main.c plan.c prune.c sandbox.c scan.c stand_in.c statement.c
  tables.c tokens.c utc.c value_queries.c vector_read.c vector_write.c)
set_target_properties(needle_sql_worker PROPERTIES
  OUTPUT_NAME needle-sql-worker
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/needle")
target_include_directories(needle_sql_worker SYSTEM PRIVATE ${NEEDLE_DEP_libseccomp_INCLUDE_DIRS})

get_property(link_flags GLOBAL PROPERTY NEEDLE_LINK_FLAGS)
list(REMOVE_DUPLICATES link_flags)
# A symbol that is bound lazily would be bound again in each forked worker.
target_link_options(needle_sql_worker PRIVATE "LINKER:--as-needed" "LINKER:-z,now" )
target_link_libraries(needle_sql_worker PRIVATE
  needle_sql_base ${NEEDLE_DEP_libseccomp_LDFLAGS} ${link_flags} -lm -pthread)

foreach(target needle_sql_base needle_sql_worker)
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:needle_objects,INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:needle_objects,COMPILE_DEFINITIONS>)
  if(NEEDLE_SANITIZE)
    target_compile_options(${target} PRIVATE -fno-sanitize=address,thread)
    target_link_options(${target} PRIVATE -fno-sanitize=address,thread)
  endif()
endforeach()
