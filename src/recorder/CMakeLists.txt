lookback_add_part(recorder
  SOURCES active_sources.cpp child.cpp destination.cpp held_evidence.cpp machine.cpp namespaces.cpp record.cpp
    recorder.cpp signals.cpp targets.cpp trace_output.cpp watch.cpp watcher.cpp
  LINKS lookback_packed lookback_sources)
