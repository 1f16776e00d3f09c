find_package(CURL REQUIRED GLOBAL)
lockstep_library(alerts PUBLIC lockstep_base PRIVATE CURL::libcurl)
