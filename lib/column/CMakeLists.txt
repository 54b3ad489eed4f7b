needle_sources(
  annotation.c arrow_copy.c arrow_export.c arrow_import.c arrow_layout.c arrow_stream.c bitmap.c calendar.c
  cast.c column.c convert.c duration.c epoch.c field.c field_codec.c field_path.c field_unify.c float.c ipc.c
  key.c key_change.c key_elements.c key_text.c names.c number.c render.c terminal.c text_format.c text_parse.c
  value_hash.c wide.c)
needle_requires(libutf8proc)
