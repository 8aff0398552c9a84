gpulot_folder(step config machine watchdog)
