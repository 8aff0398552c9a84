gpulot_dependency(inih ini.h libinih-dev)
gpulot_folder(machine sampler ledger plan dependency::inih)
