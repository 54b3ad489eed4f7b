enable_language(CXX)
pkg_check_modules(DAEMON REQUIRED QUIET IMPORTED_TARGET libmicrohttpd gnutls jansson tomlplusplus)

add_executable(needled
  address.c admission.c buffer.c clients.c config.c declared.c exchange.c fail.c gate.c ingest.c lake.c log.c
  lookups.c main.c metrics.c params.c port.c request.c roles.c routes.c setting.c settings.c site.c sql.c
  tables.c tenants.c threads.c toml.cpp topics.c upkeep.c words.c)
set_target_properties(needled PROPERTIES CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF)
# A wheel already holds the shared library.
target_link_libraries(needled PRIVATE
  $<IF:$<BOOL:${SKBUILD}>,needle,needle_static> needle_bus_errors PkgConfig::DAEMON Threads::Threads)
target_link_options(needled PRIVATE LINKER:--as-needed)
install(TARGETS needled RUNTIME COMPONENT programs)
