lookback_add_test(ctf SOURCES damage_test.cpp round_trip_test.cpp LINKS lookback_ctf)
