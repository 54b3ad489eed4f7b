needle_sources(
  catalog.c change_feed.c commit.c commit_id.c computed.c connection_pool.c db.c define.c dimensions.c
  erasures.c fence.c follow.c forks.c garbage.c handle.c intents.c logical_table.c owner_marker.c period.c
  position.c records.c retention.c schema.c source_offset.c spec.c sqlite.c store_listing.c table.c
  table_load.c table_spec.c take_over.c transaction.c type_name.c upkeep_totals.c view.c view_records.c
  view_spec.c publications.c)
needle_requires(sqlite3 jansson)

if(NEEDLE_WITH_POSTGRES)
  # Only its header: the library is loaded at first use.
  pkg_check_modules(NEEDLE_DEP_libpq REQUIRED QUIET libpq)
  target_include_directories(needle_objects SYSTEM PRIVATE ${NEEDLE_DEP_libpq_INCLUDE_DIRS})
  needle_sources(postgres.c)
else()
  needle_sources(postgres_off.c)
endif()
