needle_sources(bind.c decode.c explain.c local.c lookup.c order.c slice.c pins.c query.c reader.c report.c select.c stages.c shared_scan.c wave.c write.c)
needle_sources(recount.c spelling.c)
