needle_sources(
  covering.c covering_spec.c fragment.c mirror.c object.c object_watch.c object_writer.c posting.c
  postings_read.c postings_write.c registry.c root.c settings.c state.c)
