# What an application links: lockstep::cache, and lockstep::kafka or lockstep::rabbitmq if it wants
# that queue. The names are the same under add_subdirectory() and find_package().
set(libraries)
foreach(name base redis broker_kafka broker_rabbitmq queue cache kafka rabbitmq)
  if(TARGET lockstep_${name})
    list(APPEND libraries lockstep_${name})
    add_library(lockstep::${name} ALIAS lockstep_${name})
    set_target_properties(lockstep_${name} PROPERTIES EXPORT_NAME ${name})
    target_compile_features(lockstep_${name} INTERFACE cxx_std_20)
  endif()
endforeach()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS ${libraries} EXPORT lockstep-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/lockstep TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lockstep)
write_basic_package_version_file(lockstep-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT lockstep-targets NAMESPACE lockstep:: DESTINATION ${package_folder})
install(FILES cmake/lockstep-config.cmake ${PROJECT_BINARY_DIR}/lockstep-config-version.cmake
  DESTINATION ${package_folder})

# Its paths are relative to the file, so it holds under `cmake --install --prefix` too.
function(lockstep_pkg_config name description libs requires)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
    BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE includes)
  configure_file(cmake/lockstep.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

lockstep_pkg_config(lockstep "A Redis cache that stays consistent with its database"
  "-llockstep_cache -llockstep_queue -llockstep_redis -llockstep_base -pthread"
  "spdlog fmt hiredis openssl sqlite3")
if(TARGET lockstep_kafka)
  lockstep_pkg_config(lockstep-kafka "lockstep with its Kafka queue"
    "-llockstep_kafka -llockstep_broker_kafka" "lockstep rdkafka")
endif()
if(TARGET lockstep_rabbitmq)
  lockstep_pkg_config(lockstep-rabbitmq "lockstep with its RabbitMQ queue"
    "-llockstep_rabbitmq -llockstep_broker_rabbitmq" "lockstep librabbitmq")
endif()

if(LOCKSTEP_DAEMON)
  include(cmake/package.cmake)
endif()
