gpulot_dependency(csv csv.h libcsv-dev)
gpulot_folder(sweep job dependency::csv)
