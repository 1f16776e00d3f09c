lockstep_library(messages PUBLIC lockstep_change PRIVATE lockstep_statements PkgConfig::icu)
