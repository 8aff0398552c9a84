# Packs a tree that packaging/dist has already built. It defines `release_version` and `tree`.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.xzdio

Name: gpulot
Version: %{release_version}
Release: 1
Summary: Share GPUs among jobs, by the card or by the gigabyte
License: MIT AND X11 AND BSD-3-Clause AND blessing
# Left to itself, rpm would offer the simulated libcuda.so.1 to other packages as the real one.
AutoReqProv: no
Requires: glibc >= 2.17

%description
gpulot gives each job a whole NVIDIA GPU or a memory-sized lot on one, keeps it
there, and queues the rest. It runs sbatch scripts as they are.

%install
cp -a "%{tree}/." "%{buildroot}"

%post
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    systemctl try-restart gpulot.service || true
fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now gpulot.service || true
fi

%files
%defattr(-,root,root)
/usr/bin/gpulot
/usr/lib/gpulot
/usr/lib/systemd/system/gpulot.service
/usr/lib/systemd/system/gpulot.slice
/usr/share/bash-completion/completions/gpulot
/usr/share/fish/vendor_completions.d/gpulot.fish
/usr/share/gpulot
/usr/share/zsh/site-functions/_gpulot
%doc /usr/share/doc/gpulot
%doc /usr/share/man/man1/*
