needle_sources(
  directory/directory.c directory/hive.c directory/non_parquet.c directory/spark_log.c directory/symlinks.c
  directory/table_folder.c table.c)

if(NEEDLE_WITH_ICEBERG OR NEEDLE_WITH_DELTA)
  add_subdirectory(formats)
endif()
add_subdirectory(iceberg)
add_subdirectory(delta)
