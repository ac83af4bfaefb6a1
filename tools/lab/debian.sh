# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# KERNEL=debian: Debian's own image for arm64, and a Debian system that can build modules for it.

# in_debian ROOT [BWRAP OPTION...] COMMAND...: runs a command as root of that system.
in_debian() {
	toolchain=$1 sandbox --unshare-user --uid 0 --gid 0 --setenv DEBIAN_FRONTEND noninteractive \
		--bind "$1/usr" /usr --bind "$1/etc" /etc --bind "$1/var" /var --bind "$1/boot" /boot \
		--dir /run "${@:2}"
}

# debian_apt ROOT ARGUMENT...: runs apt-get in /var/tmp of that system.
debian_apt() {
	in_debian "$1" --ro-bind /etc/resolv.conf /etc/resolv.conf --setenv http_proxy "${http_proxy-}" \
		--chdir /var/tmp apt-get -y --no-install-recommends -o APT::Sandbox::User=root "${@:2}"
}

# What a server has before it gets our package, but for the host's architecture. The kernel's
# packages stay in apt's cache.
build_debian_root() {
	local headers
	bootstrap "$1" --variant=apt --architectures="$(dpkg --print-architecture),arm64" \
		--include=bindgen,binutils-multiarch,dkms,gcc-aarch64-linux-gnu,linux-base,pahole \
		--include=rust-src,rustc,xz-utils
	echo "deb $(debian_mirror) $suite-backports main" >>"$1/etc/apt/sources.list"
	debian_apt "$1" update --error-on=any
	headers=$(in_debian "$1" apt-cache search --names-only \
		"^linux-headers-$linux_series\.[^-]*-arm64$" | cut -d' ' -f1 | sort -V | tail -n 1)
	[[ -n $headers ]] || give_up "Debian's $suite-backports no longer has Linux $linux_series."
	echo "${headers#linux-headers-}" >"$1/release"
	debian_apt "$1" install "linux-"{headers,binary,modules}"-$(<"$1/release"):arm64" \
		"linux-source-$linux_series"
}

need_debian_root() {
	debian_root=$(cached debian-root "$(digest "$suite" "$linux_series" \
		"$(declare -f build_debian_root)")" "installing Debian's kernel (3 min)" build_debian_root)
	debian_release=$(<"$debian_root/release")
	debian_headers=/lib/modules/$debian_release/build
}

# with_debian_tools [BWRAP OPTION...] COMMAND...: the sandbox, with that system read-only.
with_debian_tools() {
	toolchain=$debian_root sandbox "$@"
}

# The image, and the modules for the board's disk, laid out as in a kernel's build directory.
unpack_debian_kernel() {
	local module name
	install -D "$debian_root/usr/lib/modules/$debian_release/vmlinuz" "$1/arch/arm64/boot/Image"
	for module in $(with_debian_tools modprobe -S "$debian_release" --show-depends nvme |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
		name=$(basename "$module" .ko.xz)
		with_debian_tools xz -dc "$module" >"$1/$name.ko"
		echo "$name.o" >>"$1/modules.order"
	done
}

need_debian_kernel() {
	need_debian_root
	kernel=$(cached kernel-debian "${debian_root##*-}" "unpacking Debian's kernel" \
		unpack_debian_kernel)
}

# build_debian_modules DIR: with the script that DKMS runs.
build_debian_modules() {
	sandbox --bind "$1" /modules rsync -rlpc --delete --relative --exclude-from=.gitignore \
		Kbuild Makefile drivers rust tools/{out-of-tree,supported.sh} packaging/debian/modules /modules
	with_debian_tools --bind "$1" /modules /modules/packaging/debian/modules build "$debian_headers"
}
