needle_sources(
  covering.c covering_json.c covering_spec.c declared_types.c fragment.c included.c included_columns.c
  key_settings.c mirror.c object.c object_pages.c object_watch.c object_wave.c object_writer.c posting.c
  postings_read.c postings_write.c registry.c root.c settings.c state.c)
