if(NOT NEEDLE_WITH_DELTA)
  needle_sources(disabled.c)
  return()
endif()

needle_sources(
  actions.c checkpoint.c delta.c log_listing.c memo.c partition.c protocol.c replay.c schema.c snapshot.c vector.c)
needle_requires(jansson)
