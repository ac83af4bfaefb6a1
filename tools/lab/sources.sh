# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Linux and QEMU, from Debian. We follow a series: Debian drops point releases.

linux_series=7.3

# download DIR APT-ARGUMENT...: runs apt-get in DIR, on the toolchain's mirror.
download() {
	local mirror
	mirror=$(awk '$1 == "deb" { sub(/\[.*\]/, ""); print $2; exit }' \
		"$toolchain/etc/apt/sources.list")
	mkdir -p "$1/lists/partial"
	printf '%s\n' "deb $mirror $suite-backports main" "deb-src $mirror $suite main" \
		>"$1/sources.list"
	local apt=(sandbox --bind "$1" /download --chdir /download
		--ro-bind /etc/resolv.conf /etc/resolv.conf --setenv http_proxy "${http_proxy-}"
		apt-get -o Dir::Etc::SourceList=/download/sources.list -o Dir::Cache=/tmp
		-o Dir::State::Lists=/download/lists -o APT::Sandbox::User=root)
	"${apt[@]}" update --error-on=any
	"${apt[@]}" "${@:2}"
}

fetch_linux() {
	download "$1/.download" download "linux-source-$linux_series"
	dpkg-deb --fsys-tarfile "$1"/.download/*.deb |
		tar -xO "./usr/src/linux-source-$linux_series.tar.xz" |
		sandbox xz -d -T0 | tar -x -C "$1" --no-same-owner --strip-components=1
	rm -r "$1/.download"
}

# Also sets linux_key, which changes when the source does.
need_linux() {
	if [[ -n ${LINUX_SRC-} ]]; then
		[[ -f $LINUX_SRC/rust/kernel/lib.rs ]] ||
			die "LINUX_SRC=$LINUX_SRC is not a Linux source tree with Rust support"
		linux=$(realpath "$LINUX_SRC")
		linux_key=$(digest "$linux" "$(find "$linux" -name .git -prune -o -type f \
			-printf '%T@ %P\n' | cksum)")
	else
		linux=$(cached linux "$linux_series" "fetching Linux $linux_series" fetch_linux)
		linux_key=$linux_series
	fi
}

fetch_qemu() {
	download "$1/.download" source --download-only qemu
	cat "$1"/.download/qemu_*.orig.tar.xz |
		sandbox xz -d | tar -x -C "$1" --no-same-owner --strip-components=1
	rm -r "$1/.download"
}

need_qemu_source() {
	qemu_source=$(cached qemu-source "$suite" "fetching QEMU" fetch_qemu)
}
