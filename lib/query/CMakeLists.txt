add_subdirectory(cursor)
add_subdirectory(read)
add_subdirectory(cache)
add_subdirectory(select)
add_subdirectory(sweep)
needle_sources(
  bounds.c covering_stream.c decode.c dimension.c explain.c failure.c filter.c index_keys.c inner.c join.c
  key_filter.c key_values.c lookahead.c lookup.c pins.c query.c recount.c recount_rows.c repeats.c report.c
  rerun.c shared_scan.c slice.c spelling.c stages.c wave.c write.c)
