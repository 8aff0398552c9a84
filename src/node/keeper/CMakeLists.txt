gpulot_folder(keeper machine fence watchdog script mps)
