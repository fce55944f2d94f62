# Wraps a finished tree. agent/package/build defines tree, gpuboot_version and the two scripts.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.xzdio
# SHA-256, since a host in FIPS mode refuses MD5.
%global _binary_filedigest_algorithm 8
%global _buildhost localhost
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1
# rpm finds the requirements by soname, which libcurl-minimal meets as well as libcurl.
%global __provides_exclude_from ^/usr/lib/gpuboot/
%global __requires_exclude ^lib(cjson|isal)[.]so

Name: gpuboot
Version: %{gpuboot_version}
Release: 1
Summary: First-boot agent for EKS GPU nodes
License: Apache-2.0 AND 0BSD AND BSD-2-Clause AND BSD-3-Clause AND LGPL-2.1-or-later AND MIT AND Zlib

%description
gpuboot turns a fresh EC2 GPU instance into a working EKS node. The package
changes nothing about a machine's boot until "gpuboot install" is run.

%install
cp -a "%{tree}/usr" "%{buildroot}/"
# These files' folders belong to the system.
cd "%{buildroot}"
find usr/bin usr/share -name doc -prune -o -type f -printf '/%%p\n' >"%{_builddir}/shared.list"

%preun -f %{before_removal}

%postun -f %{after_replacement}

%files -f shared.list
/usr/lib/gpuboot
%doc /usr/share/doc/gpuboot
