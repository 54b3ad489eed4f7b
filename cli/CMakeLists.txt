# The program links the static library, so it runs from anywhere and has one library fewer to load. A wheel
# already holds the shared one.
if(SKBUILD)
  set(library needle)
else()
  set(library needle_static)
endif()
add_executable(needle_cli args.c console.c help.c hooks.c job.c json.c keys.c main.c report.c text.c text_file.c)
set_target_properties(needle_cli PROPERTIES OUTPUT_NAME needle)
pkg_check_modules(CLI_CJSON REQUIRED QUIET IMPORTED_TARGET libcjson jansson)

# The shared thrift c_glib loads OpenSSL, which we never call and which is a good part of a short command's time.
find_library(NEEDLE_THRIFT_ARCHIVE libthrift_c_glib.a)
if(NEEDLE_THRIFT_ARCHIVE AND NOT SKBUILD)
  list(APPEND library "${NEEDLE_THRIFT_ARCHIVE}")
endif()
target_link_libraries(needle_cli PRIVATE ${library} needle_bus_errors PkgConfig::CLI_CJSON Threads::Threads)
target_link_options(needle_cli PRIVATE LINKER:--as-needed)
install(TARGETS needle_cli RUNTIME COMPONENT programs)

# Lookups, and keeping an index
target_sources(needle_cli PRIVATE bench.c compact.c covering.c forget.c index.c parquet.c query.c sql.c stats.c verify.c)

# Writing Parquet, and demos
target_sources(needle_cli PRIVATE demo.c prepare.c sample.c trial.c)

# Iceberg
target_sources(needle_cli PRIVATE iceberg.c)

# Managed lakes
target_sources(needle_cli PRIVATE feed.c ingest.c lake.c namespace.c spec.c table.c)
target_sources(needle_cli PRIVATE consume.c)

# Keeping a lake
target_sources(needle_cli PRIVATE salvage.c take_over.c upkeep.c)

# Serving
target_sources(needle_cli PRIVATE daemon.c token.c)
