# scripts/portable --packages builds this from the files of the portable archive.
Name: psched
Version: %{psched_version}
Release: 1
Summary: Gang scheduler and migration engine for shared Linux machines
License: See /usr/share/doc/psched/licenses
AutoReqProv: no
Requires: glibc >= 2.28
Suggests: criu >= 3.17

# The files are finished, and Red Hat 8's rpm has to read the result.
%define __os_install_post %{nil}
%define debug_package %{nil}
%define _build_id_links none
%define _binary_payload w6.gzdio

%description
Starts MPI and OpenMP programs at once on a shared machine, gives all the
processes of each their CPUs at the same moments, and moves them with their
memory to NUMA nodes that fall free.

%install
mkdir -p %{buildroot}/usr/lib64 %{buildroot}/etc/profile.d
cd %{buildroot}/usr
cp -a %{stage}/bin %{stage}/include %{stage}/lib %{stage}/libexec %{stage}/share .
rm -r share/psched/hooks
mv lib/libpsched.so* lib/pkgconfig lib/cmake lib64
sed -i 's,/lib/libpsched,/lib64/libpsched,' lib64/cmake/psched/*.cmake
cp share/psched/psched.conf ../etc
cp share/psched/profile.sh ../etc/profile.d/psched.sh

# The Debian package's scripts, with the arguments that dpkg would give them.
%post
if [ "$1" = 1 ]; then set -- configure; else set -- configure earlier; fi
%include %{hooks}/postinst

%preun
if [ "$1" = 0 ]; then set -- remove; fi
%include %{hooks}/prerm

%postun
if [ "$1" = 0 ]; then set -- remove; fi
%include %{hooks}/postrm

%files
%defattr(-,root,root)
%config(noreplace) /etc/psched.conf
%config(noreplace) /etc/profile.d/psched.sh
/usr/bin/*
/usr/include/*
/usr/lib/psched
/usr/lib/systemd/*.d/*
/usr/lib/systemd/system/*
/usr/lib/systemd/user/*
/usr/lib/tmpfiles.d/*
/usr/lib64/cmake/psched
/usr/lib64/libpsched.so*
/usr/lib64/pkgconfig/*
/usr/libexec/psched
/usr/share/bash-completion/completions/*
/usr/share/doc/psched
/usr/share/man/*/*
/usr/share/psched
