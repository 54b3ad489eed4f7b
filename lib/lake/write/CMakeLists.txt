needle_sources(
  append.c commit.c computed_columns.c conform.c idempotency.c input_rules.c input_warnings.c view_check.c
  writer_id.c)
if(NEEDLE_WITH_WRITER)
  needle_sources(parallel_write.c part_write.c staging.c)
else()
  needle_sources(staging_off.c)
endif()
