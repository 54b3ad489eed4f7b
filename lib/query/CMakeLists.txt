needle_sources(
  bind.c covering_stream.c decode.c dimension.c explain.c failure.c index_keys.c join.c key_values.c local.c
  lookup.c order.c pins.c query.c reader.c recheck.c recount.c recount_rows.c repeats.c report.c row_cache.c
  row_entry.c row_tags.c row_union.c select.c shared_scan.c slice.c spelling.c stages.c stretch.c sweep.c
  sweep_gather.c sweep_plan.c sweep_spill.c wave.c write.c)
needle_sources(
  bounds.c cursor_format.c file_position.c filter.c inner.c marks.c paging.c pieces.c row_hash.c sieve.c units.c)
needle_sources(key_filter.c lookahead.c read_column.c read_tasks.c reader_pool.c rerun.c)
