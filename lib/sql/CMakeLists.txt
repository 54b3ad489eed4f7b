if(NOT NEEDLE_WITH_SQL)
  needle_sources(off.c)
  return()
endif()
needle_sources(
  cursors.c fork_server.c information.c locate.c narrow.c params.c pool.c visible_tables.c result.c scan.c session.c sql.c
  wire.c wire_column.c)
if(NEEDLE_WITH_WRITER)
  needle_sources(parquet.c)
else()
  needle_sources(parquet_off.c)
endif()
add_subdirectory(worker)
