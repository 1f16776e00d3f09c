lockstep_library(query PUBLIC lockstep_base)
