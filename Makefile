# The usual commands, over CMake. The program is left at build/gpulot.

PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

build = cmake -S . -B build $(1) >/dev/null && cmake --build build --parallel $(JOBS)

.PHONY: all setup demo test test-slurm test-cluster test-nvidia test-mpi test-python test-faults test-upgrade test-docs test-dist test-vm bench install dist deb clean
.NOTPARALLEL:

# Changes nothing outside build/.
all:
	@scripts/setup --unpack-only build
	@$(call build)

setup:
	@scripts/setup build

demo: setup all
	@scripts/demo

test:
	@scripts/setup build test
	@$(call build,-DGPULOT_TESTS=ON)
	@tests/run

test-slurm:
	@scripts/setup build test slurm cluster workflows
	@$(call build,-DGPULOT_TESTS=ON)
	@tests/run slurm

# RELEASE=sid takes Slurm and HTCondor from that release of Debian.
test-cluster:
	@scripts/setup build test slurm cluster ssh
	@$(call build,-DGPULOT_TESTS=ON)
	@$(RELEASE:%=tests/cluster/on-release %) tests/run cluster

test-nvidia:
	@scripts/setup build test
	@scripts/fetch-nvidia
	@$(call build,-DGPULOT_TESTS=ON)
	@tests/run nvidia

test-mpi:
	@scripts/setup build test mpi
	@$(call build,-DGPULOT_TESTS=ON)
	@tests/run mpi

test-python:
	@scripts/setup build test python
	@$(call build,-DGPULOT_TESTS=ON)
	@tests/run python

test-faults:
	@scripts/setup build test
	@$(call build,-DGPULOT_TESTS=ON)
	@tests/faults/run $(FAULTS:%=--faults %) $(SEED:%=--seed %)

test-upgrade:
	@scripts/setup build test
	@$(call build,-DGPULOT_TESTS=ON)
	@tests/run --once upgrade

test-docs:
	@scripts/setup build test
	@$(call build,-DGPULOT_TESTS=ON)
	@tests/run docs released-docs

test-dist: dist
	@scripts/setup test test-dist
	@$(call build,-DGPULOT_TESTS=ON)
	@tests/run dist

test-vm:
	@scripts/setup build test slurm dist vm
	@JOBS=$(JOBS) packaging/dist deb
	@GPULOT_DEB=$$(echo "$(CURDIR)"/dist/*.deb) tests/run --once vm

bench:
	@scripts/setup build test slurm bench
	@$(call build,-DGPULOT_TESTS=ON)
	@[ -d build/peers ] || ! command -v micromamba >/dev/null || micromamba create --quiet --yes \
		--prefix "$(CURDIR)/build/peers" --override-channels --channel conda-forge pueue
	@for script in bench/*; do [ ! -x $$script ] || $$script || exit; done

install: all
	@cmake --install build --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

dist:
	@scripts/setup build dist
	@JOBS=$(JOBS) packaging/dist

deb:
	@scripts/setup build dist
	@JOBS=$(JOBS) packaging/dist deb

clean:
	rm -rf build build-dist dist
