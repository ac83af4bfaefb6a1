# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Where build products live, and how they are made safely.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/rust-pmu

# digest WORD...: a short key for the words.
digest() {
	printf '%s\0' "$@" | sha256sum | cut -c1-12
}

# contents PATH...: the text of files and directories, to go into a key.
contents() {
	find "$@" -type f -print0 | LC_ALL=C sort -z | xargs -0 cat
}

# give_up MESSAGE: ends a step whose failure this line explains, so that its log is not shown.
explained_status=78
give_up() {
	echo "$*"
	exit "$explained_status"
}

# step TITLE LOG COMMAND...: runs a build step, and reports on it if it is slow.
step() {
	local title=$1 log=$2 start=$SECONDS ticker status
	(
		for ((wait = 3; ; wait = 30)); do
			sleep "$wait" 9>&- 2>&-
			kill -0 $$ || exit
			echo "rust-pmu: $title: $((SECONDS - start)) s, log in $log" >&2
		done
	) >/dev/null 9>&- &
	ticker=$!
	# Testing the status with `||` would switch errexit off inside the step.
	set +e
	(
		set -e
		"${@:3}"
	) </dev/null >"$log" 2>&1
	status=$?
	set -e
	kill "$ticker"
	if ((status == explained_status)); then
		die "$(tail -n 1 "$log")"
	elif ((status)); then
		tail -n 60 "$log" >&2
		die "$title failed; the whole log is $log"
	fi
}

# cached NAME KEY TITLE BUILDER: prints the directory that `BUILDER DIR` filled.
# It gets its name only when complete, so an interrupted build is never used.
cached() {
	local dir=$cache/$1-$2
	if [[ ! -d $dir ]]; then
		mkdir -p "$cache"
		(
			flock 9
			[[ ! -d $dir ]] || exit 0
			rm -rf "$dir.partial"
			mkdir "$dir.partial"
			step "$3" "$dir.log" "$4" "$dir.partial"
			mv "$dir.partial" "$dir"
		) 9>"$dir.lock"
	fi
	echo "$dir"
}

# newest_build LOG...: prints the directory of the latest log that has one.
newest_build() {
	local log newest=''
	for log; do
		[[ ! -d ${log%.log} || $log -ot $newest ]] || newest=$log
	done
	echo "${newest%.log}"
}

# incremental NAME TITLE BUILDER [SEED]: runs `BUILDER DIR` in this checkout's own build
# directory, and prints it. That starts as a copy of another checkout's, or else of SEED,
# which works because the sandbox shows them all at the same paths.
incremental() {
	local dir seed
	dir=$cache/checkouts/$(digest "$checkout")/$1
	mkdir -p "${dir%/*}"
	(
		flock 9
		if [[ ! -d $dir ]]; then
			seed=$(newest_build "$cache"/checkouts/*/"$1".log)
			seed=${seed:-${4-}}
			rm -rf "$dir.partial"
			mkdir "$dir.partial"
			[[ -z $seed ]] || flock "$seed.lock" cp -a "$seed/." "$dir.partial"
			mv "$dir.partial" "$dir"
		fi
		step "$2" "$dir.log" "$3" "$dir"
	) 9>"$dir.lock"
	echo "$dir"
}
