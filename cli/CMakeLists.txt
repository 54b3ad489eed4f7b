add_executable(needle_cli main.c)
target_sources(needle_cli PRIVATE
  commands/advise.c
  commands/bench.c commands/compact.c commands/consume.c commands/daemon.c commands/demo.c commands/feed.c
  commands/forget.c commands/iceberg.c commands/iceberg_rewrite.c commands/index.c commands/ingest.c commands/namespace.c
  commands/parquet.c commands/prepare.c commands/query.c commands/salvage.c commands/sql.c commands/stats.c
  commands/table.c commands/take_over.c commands/token.c commands/upkeep.c commands/verify.c commands/publish.c)
target_sources(needle_cli PRIVATE
  support/args.c support/console.c support/draw_keys.c support/follow.c support/help.c support/hooks.c support/job.c
  support/iceberg.c support/json.c support/key_times.c support/keys.c
  support/lake.c support/lookup.c support/report.c support/sample.c
  support/spec.c support/text.c support/text_file.c support/trial.c)
target_include_directories(needle_cli PRIVATE .)
set_target_properties(needle_cli PROPERTIES OUTPUT_NAME needle)
pkg_check_modules(CLI_CJSON REQUIRED QUIET IMPORTED_TARGET libcjson jansson)

# The shared thrift c_glib loads OpenSSL, which we never call and which is a good part of a short command's time.
find_library(NEEDLE_THRIFT_ARCHIVE libthrift_c_glib.a)
if(NEEDLE_THRIFT_ARCHIVE AND NOT SKBUILD)
  set(thrift_archive needle_static "${NEEDLE_THRIFT_ARCHIVE}") # an archive must follow its user
endif()
target_link_libraries(needle_cli PRIVATE needle_frontend ${thrift_archive} needle_bus_errors PkgConfig::CLI_CJSON Threads::Threads)
target_link_options(needle_cli PRIVATE LINKER:--as-needed)
install(TARGETS needle_cli RUNTIME COMPONENT programs)
