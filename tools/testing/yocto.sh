# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The programs that a Yocto task can run. The caller provides $work, and sources user.sh.

# HOSTTOOLS of Yocto 6.0, less its compilers, archivers, checksums and network tools.
host_tools=(awk basename bash cat chgrp chmod chown cmp comm cp cut date dd diff dirname du echo
	env expand expr false find flock getconf getopt git grep head hostname id install ln ls make
	mkdir mkfifo mknod mktemp mv od patch perl pr printf pwd python3 readlink realpath rm rmdir sed
	seq sh sleep sort split stat tail tar tee test touch tr true truncate uname uniq wc which xargs)

# link_host_tools [NAME...]: the names stand for what a recipe's DEPENDS would add.
link_host_tools() {
	local name
	mkdir "$work/hosttools"
	for name in "${host_tools[@]}" "$@"; do
		ln -s "/usr/bin/$name" "$work/hosttools"
	done
}

as_task() {
	as_user PATH=/work/hosttools "$@"
}
