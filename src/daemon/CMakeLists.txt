lockstep_library(daemon
  PUBLIC lockstep_lane lockstep_stream lockstep_messages lockstep_queue
  PRIVATE lockstep_kafka lockstep_rabbitmq PkgConfig::rdkafka PkgConfig::rabbitmq)
