pkg_check_modules(toml REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)
lockstep_library(config PUBLIC lockstep_values PRIVATE PkgConfig::toml)
