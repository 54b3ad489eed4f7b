needle_sources(
  catch_up.c dead_letters_name.c freeze.c init.c lake.c live_part.c live_parts.c missed_erasures.c
  part_stats.c pin.c sidecar.c sidecar_pool.c state.c view_cursors.c)
