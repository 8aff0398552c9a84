gpulot_folder(daemon store keeper sweep)
