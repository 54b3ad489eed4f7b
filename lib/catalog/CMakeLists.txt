needle_sources(catalog.c commit.c computed.c define.c feed.c follow.c forks.c period.c schema.c spec.c sqlite.c table.c transaction.c type_name.c upkeep.c)
needle_sources(fence.c owner_marker.c position.c store_listing.c take_over.c)
needle_sources(view.c view_records.c view_spec.c)
needle_requires(sqlite3 jansson)

if(NEEDLE_WITH_POSTGRES)
  # Only its header: the library is loaded at first use.
  pkg_check_modules(NEEDLE_DEP_libpq REQUIRED QUIET libpq)
  target_include_directories(needle_objects SYSTEM PRIVATE ${NEEDLE_DEP_libpq_INCLUDE_DIRS})
  needle_sources(postgres.c)
else()
  needle_sources(postgres_off.c)
endif()
