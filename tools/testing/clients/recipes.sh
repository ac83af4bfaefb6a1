# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2154 # The variables are shared with the lab and the suites.
# Takes the commands from profiling.rst, and runs tests in the guest and on the host.

source "$checkout/tools/testing/clients/build.sh"
source "$checkout/tools/testing/clients/checks.sh"

# Each block becomes a file with the block's name. `events` lists the codes that the page gives.
extract_recipes() {
	local page=$checkout/Documentation/profiling.rst
	mkdir "$1"
	awk -v dir="$1" '/^[^ ]/ { file = "" }
		file { print substr($0, 4) >file }
		$1 == ":name:" { file = dir "/" $2 }' "$page"
	# shellcheck disable=SC2016 # The backquotes are the page's.
	grep -oE '``\w+`` \(0x\w+\)' "$page" | tr -d '`()' >"$1/events"
}

# Makes a temporary directory the current one, with the guest's files in files/.
prepare_recipes() {
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	cd "$work" || return
	mkdir files
	extract_recipes files/recipes
	lua=$(lua_built_by "$(<files/recipes/host-build)")
	cp "$lua/src/lua" "$checkout"/tools/testing/clients/{checks.sh,client-tests,work.lua} files
}

# client_tests SETTING... TESTS: boots and runs them. What they leave in /out lands in host/.
client_tests() {
	rm -rf host
	in_guest SMP=1 ICOUNT=3 FILES="$work/files" OUT=host "${@:1:$#-1}" "/files/client-tests ${!#}"
}

# on_host COMMANDS: runs them in host/, with $host_perf and with Lua's source.
on_host() {
	sandbox --bind "$work/host" /lua --ro-bind "$lua/src" /lua/src --chdir /lua --setenv HOME /lua \
		--ro-bind "$host_perf" /perf --setenv PATH /perf:/usr/bin sh -ec "$1" >out 2>&1
}
