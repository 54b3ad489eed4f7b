needle_sources(
  build.c column_binding.c data_listing.c diff.c digest_choice.c epoch_check.c file_indexer.c
  fragment_builder.c fragment_merge.c hive_types.c key_checks.c key_grouper.c key_promotion.c moved_files.c
  null_columns.c parallel_scan.c public_data.c publish.c publish_race.c row_indexer.c schema_union.c skipped_files.c
  table_schema.c table_update.c tiers.c update.c update_merge.c zone_builder.c)
needle_sources(
  included_builder.c included_merge.c included_names.c included_scan.c included_update.c segment_directory.c
  segment_scan.c)
if(NEEDLE_WITH_WRITER)
  needle_sources(included_writer.c)
else()
  needle_sources(included_writer_off.c)
endif()
