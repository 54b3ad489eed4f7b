needle_sources(fold.c guard.c partials.c plan.c progress.c read.c shape.c total.c)
if(NEEDLE_WITH_WRITER)
  needle_sources(advance.c materialize.c)
endif()
