lockstep_test(unit_lane lockstep_sim)
