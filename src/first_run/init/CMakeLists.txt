lockstep_library(init PUBLIC lockstep_doctor)
