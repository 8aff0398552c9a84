gpulot_folder(ledger base)
