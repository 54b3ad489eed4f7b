needle_sources(
  directory/directory.c directory/hive.c directory/non_parquet.c directory/spark_log.c directory/symlinks.c
  directory/table_folder.c)

# Iceberg is the only table format so far, and plain folders need none of these.
if(NEEDLE_WITH_ICEBERG)
  add_subdirectory(formats)
endif()
