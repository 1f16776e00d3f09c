lockstep_library(audit PUBLIC lockstep_values)
