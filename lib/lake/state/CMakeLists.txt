needle_sources(catch_up.c init.c lake.c live_parts.c part_stats.c sidecar.c view_cursors.c)
