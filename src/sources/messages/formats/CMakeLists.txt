lockstep_library(messages PUBLIC lockstep_rules PRIVATE lockstep_mysql PkgConfig::icu)
