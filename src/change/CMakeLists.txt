lockstep_library(change PUBLIC lockstep_rules)
