lockstep_library(daemon
  PUBLIC lockstep_lane lockstep_stream lockstep_readers
  PRIVATE lockstep_kafka lockstep_rabbitmq)
