# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# What a user with a kernel of their own does, for the build suite and the matrix.
# The caller provides $work, a scratch directory.

# as_user COMMAND...: runs a command in /work, with no write access to the kernel.
as_user() {
	sandbox --bind "$work" /work --ro-bind "$linux" /linux --ro-bind "${kernel:-$work}" /kernel \
		env -C /work GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.invalid} "$@"
}

# Commits the checkout as it stands to /work/repository.
copy_checkout() {
	as_user sh -ec 'rsync -a --exclude=.git --exclude-from=/rust-pmu/.gitignore /rust-pmu/ repository
		cd repository; git init -q; git add .; git commit -qm rust-pmu'
}

# build_and_install DIR: the modules go to DIR.root. Make is told nothing but KDIR.
build_and_install() {
	{
		as_user make -s -C "$1" -j"$(nproc)" KDIR=/kernel &&
			as_user make -s -C "$1" KDIR=/kernel INSTALL_MOD_PATH="/work/$1.root" modules_install
	} 2>&1 | sed 's/^/# /'
}

# The rest print scripts for the guest.

counting_test() {
	cat <<-'EOF'
		if [ "$BOARD" = hisi ]; then
			set -- -a -e hisi_pcie0_core0/event=0x0104,port=0x1/
			set -- "$@" dd if=/dev/nvme0n1 of=/dev/null bs=1M count=1
		else
			set -- -e armv7_cortex_a9/config=0x68/ true
		fi
		perf stat -x, -o counts "$@"
		grep -Eq '^[1-9][0-9]{4,},' counts || printf 'not '
	EOF
	echo "echo \"ok - \$BOARD counts $1\""
}

modprobe_test() {
	cat <<-'EOF'
		# From a half-loaded state, each of the two commands finishes its job.
		rmmod "${MODULES##* }"
		load-drivers
		rmmod "${MODULES##* }"
		unload-drivers
		grep -q '^rust_pmu ' /proc/modules && exit 1
	EOF
	alias_test
}

# Does as udev would, with FILES as the root that the modules were installed in.
alias_test() {
	cat <<-'EOF'
		mkdir -p /lib/modules
		cp -r /files/lib/modules/* /lib/modules
		cat /sys/bus/*/devices/*/modalias | while read -r alias; do
			modprobe -q "$alias" || true
		done
		grep -q '^rust_pmu ' /proc/modules
	EOF
	counting_test "after modprobe by device alias"
}

built_in_test() {
	echo 'grep . /proc/modules && exit 1'
	counting_test "with the driver built in, and no module loaded"
}

entry_hook_test() {
	cat <<-'EOF'
		perf stat -x, -o counts -e instructions:u,instructions:k,instructions ls -R /sys/bus >/dev/null
		awk -F, '/^[0-9]/ { n[++i] = $1 } END { sum = (n[1] + n[2]) / n[3]
			print (n[1] && n[2] && sum > 0.99 && sum < 1.01 ? "ok" : "not ok"),
				"- the entry hook splits", n[3], "into", n[1], "and", n[2] }' counts
	EOF
}
