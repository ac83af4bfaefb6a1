# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # The variables are shared with the lab and the suite.
# Lua, zlib's minigzip and pigz, from Debian's sources, as programs to profile.

declare -A program_files=(
	[lua]='lua/src/*.c'
	[minigzip]='zlib/*.c zlib/test/minigzip.c'
	[pigz]='pigz/*.c pigz/zopfli/src/zopfli/*.c zlib/*.c'
)
declare -A program_isa=([lua]=thumb [minigzip]=arm [pigz]=thumb)
# Commands for a directory that has the programs, work.lua, a text and a longer one. With
# these lengths, chance moves a share of the sampled calls by up to a point.
declare -A jobs=(
	[threads]='./pigz -11 -p2 -b32 -I15 -c text'
	[pipeline]='./lua work.lua 2500 | cat book - | ./minigzip'
	[short]='./lua work.lua 10'
)
# Lua seeds its hashes at random, so no two runs would do the same work. `sizeof(L)` is a constant.
program_flags=(-w -DHAVE_UNISTD_H -Izlib -Dluai_makeseed=sizeof)
clang_arm=(clang --target=armv7a-linux-gnueabihf -O2 -g -fdebug-info-for-profiling)

fetch_programs() {
	local name
	download_sources "$1/.download" lua5.4 zlib pigz
	for name in lua zlib pigz; do
		mkdir "$1/$name"
		cp "$1/.download/$name"*.orig.tar.?z "$1/.tar"
		sandbox --bind "$1" /sources \
			tar -xf /sources/.tar -C "/sources/$name" --no-same-owner --strip-components=1
	done
	rm -r "$1/.download" "$1/.tar" "$1/lua/src/luac.c"
	# gcov tells files apart by their names alone, and zlib has one of this name.
	mv "$1"/pigz/zopfli/src/zopfli/{,zopfli_}deflate.c
}

# with_sources DIR COMMAND...: runs a command among the sources, with DIR at /out.
with_sources() {
	sandbox --ro-bind "$sources" /sources --bind "$1" /out --chdir /sources "${@:2}"
}

# compile DIR PROGRAM COMPILER...
compile() {
	with_sources "$1" sh -c "${*:3} ${program_flags[*]} ${program_files[$2]} -lm"
}

# Builds each for the board. Builds for the host, with gcov's counters, then do each job, and
# JOB.calls lists how often that called each function.
build_programs_to_profile() {
	local name
	for name in guest host; do
		mkdir "$1/$name"
		cp "$checkout/tools/testing/trace-profile/work.lua" "$1/$name"
		cp "$sources/zlib/deflate.c" "$1/$name/text"
		cat "$sources"/{lua/src,zlib}/*.c "$sources"/{lua/src,zlib}/*.[ch] >"$1/$name/book"
	done
	for name in "${!program_files[@]}"; do
		compile "$1" "$name" "${clang_arm[@]}" "-m${program_isa[$name]}" -static -o "/out/guest/$name"
		compile "$1" "$name" gcc --coverage -fprofile-update=atomic -o "/out/host/$name"
	done
	for name in "${!jobs[@]}"; do
		with_sources "$1" sh -c "cd /out/host && ${jobs[$name]}" >/dev/null
		with_sources "$1" sh -c 'gcov -bt /out/host/*.gcda' |
			awk '$1 == "function" && $3 == "called" { print $2, $4 }' >"$1/$name.calls"
		rm "$1"/host/*.gcda
	done
}

need_programs_to_profile() {
	local key
	key=$(digest "$suite" "$(declare -f fetch_programs)")
	sources=$(cached profiled-sources "$key" "fetching Lua, zlib and pigz" fetch_programs)
	key=$(digest "$compilers" "$(contents "$checkout/tools/testing/trace-profile")")
	profiled=$(cached profiled "$key" "building Lua, zlib and pigz (1 min)" build_programs_to_profile)
}
