needle_sources(
  build.c column_binding.c data_listing.c diff.c epoch_check.c file_indexer.c fragment_builder.c
  fragment_merge.c hive_types.c key_grouper.c key_promotion.c moved_files.c null_columns.c
  parallel_scan.c publish.c publish_race.c row_indexer.c schema_union.c skipped_files.c table_schema.c table_update.c
  update.c update_merge.c zone_builder.c)
