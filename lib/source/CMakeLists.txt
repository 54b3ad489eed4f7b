needle_sources(aliases.c commit_log.c directory.c hive.c sift.c table_folder.c)

# Iceberg is the only table format so far, and plain folders need none of these.
if(NEEDLE_WITH_ICEBERG)
  add_subdirectory(formats)
endif()
