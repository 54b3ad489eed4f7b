if(NEEDLE_WITH_WRITER)
  needle_sources(
    bind.c earlier.c events.c files.c folder.c inputs.c lossless.c overlap.c prepare.c provenance.c sorted_file.c
    staged.c swap.c target.c writer.c)
else()
  needle_sources(off.c)
endif()
