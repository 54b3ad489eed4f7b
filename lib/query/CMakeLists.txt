needle_sources(
  bind.c covering_stream.c decode.c explain.c failure.c local.c lookup.c order.c pins.c query.c reader.c
  recount.c recount_rows.c report.c select.c shared_scan.c slice.c spelling.c stages.c wave.c write.c)
