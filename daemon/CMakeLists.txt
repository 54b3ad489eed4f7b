enable_language(CXX)
pkg_check_modules(DAEMON REQUIRED QUIET IMPORTED_TARGET libmicrohttpd gnutls jansson tomlplusplus)

add_executable(needled main.c)
target_sources(needled PRIVATE
  config/credentials.c config/file.c config/lake_sections.c config/role_names.c config/setting.c config/settings_table.c
  config/index_sections.c config/toml.cpp config/topic_sections.c)
target_sources(needled PRIVATE
  http/connections.c http/origin_check.c http/params.c http/request.c http/tenants.c http/work_queue.c)
target_sources(needled PRIVATE
  routes/admission.c routes/ingest.c routes/lookups.c routes/routes.c routes/sql.c routes/tables.c)
target_sources(needled PRIVATE
  support/address.c support/json.c support/log.c support/metrics.c support/small_file.c support/threads.c
  support/words.c)
target_sources(needled PRIVATE
  workers/indexer.c workers/indexes.c workers/lake.c workers/publisher.c workers/roles.c workers/topics.c workers/upkeep.c)
target_sources(needled PRIVATE server/exchange.c server/listen.c)
target_include_directories(needled PRIVATE .)
set_target_properties(needled PROPERTIES CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF)
target_link_libraries(needled PRIVATE needle_frontend needle_bus_errors PkgConfig::DAEMON Threads::Threads)
target_link_options(needled PRIVATE LINKER:--as-needed)
install(TARGETS needled RUNTIME COMPONENT programs)
