# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Turns the checkout into patches for Linux. The caller provides $checkout, $work and die.
#
# tools/patches/*.patch are whole patches. Each 03*.in is one that still lacks our files: its
# message, then these lines, then any changes to Linux's own files.
#
#   Files: PATTERN...       the files that it adds. The longest pattern that matches gets a file.
#   Entries: FILE REGEX     the lines that it adds to an earlier patch's file, each with the
#                           indented lines below it.
#   Before: FILE SCRIPT     a sed script for that file, which holds until this patch.
#
# A Rust module's declaration and re-exports come with its file, and need no such line.

templates=("$checkout"/tools/patches/03*.in)

# Our files, less what a build in the checkout leaves among them, the pages about the lab and
# about this checkout, and the code for kernels that lack our patches.
shipped_files() {
	(cd "$checkout" && find Kbuild Kconfig Documentation rust drivers -type f -regextype egrep \
		! -regex '.*(/\.[^/]*|_generated\..*|\.(bc|o|orig|rej|rmeta)|~)' \
		! -regex 'Documentation/(lab/.*|.*\.svg|(boards|building|debian|differences|performance|stress|testing)\.rst)' \
		! -path 'rust/pmu/unpatched/*' | sort)
}

path_in_tree() {
	case $1 in
	Documentation/*) echo "Documentation/admin-guide/perf/rust-pmu/${1#*/}" ;;
	rust/*) echo "drivers/perf/$1" ;;
	*) echo "drivers/perf/rust/${1#drivers/perf/}" ;;
	esac
}

# Sets added_by[FILE] to the number of the template that adds the file.
assign_files() {
	local files file pattern patterns i
	local -A longest=()
	declare -gA added_by=()
	mapfile -t files < <(shipped_files)
	for i in "${!templates[@]}"; do
		read -ra patterns <<<"$(sed -n 's/^Files: //p' "${templates[i]}" | tr '\n' ' ')"
		for pattern in "${patterns[@]}"; do
			for file in "${files[@]}"; do
				# shellcheck disable=SC2053 # it is a pattern
				if [[ $file == $pattern && ${#pattern} -gt ${longest[$file]-0} ]]; then
					added_by[$file]=$i longest[$file]=${#pattern}
				fi
			done
		done
	done
	for file in "${files[@]}"; do
		[[ -n ${added_by[$file]-} ]] || die "no Files: line in tools/patches/ names $file"
	done
}

# drop_entries FILE REGEX: an entry is a line, with its attributes and the indented lines below it.
drop_entries() {
	regex=$2 awk '/^$/ { blank = 1; next }
		/^#\[/ { attributes = attributes $0 "\n"; next }
		!/^[ \t]/ { dropping = $0 ~ ENVIRON["regex"] }
		!dropping { printf "%s%s%s\n", blank ? "\n" : "", attributes, $0; blank = 0 }
		{ attributes = "" }' "$1" >"$1.new"
	mv "$1.new" "$1"
}

# undeclare DIR FILE: takes the Rust module in that file out of the two modules above it.
undeclare() {
	local module=${2%.rs} parent list
	module=${module%/mod}
	parent=${module%/*}
	for list in "$1/$parent"/{mod,rust_pmu}.rs; do
		[[ ! -f $list ]] || drop_entries "$list" "(mod|use) ${module##*/}[:;]"
	done
	list=$1/${parent%/*}/mod.rs
	[[ ! -f $list ]] || drop_entries "$list" "use ${parent##*/}::${module##*/}[:;]"
}

# drop_checkout_parts DIR: takes out what is only for a build outside the tree, or about the lab.
drop_checkout_parts() {
	sed -Ei '/^ifdef (KBUILD_EXTMOD|unpatched)$/,/^endif$/{
		/^ifdef/,/^else$/d; /^endif$/d; /tools\/integrate/d }' "$1/Kbuild"
	find "$1" -name '*.rs' -exec \
		sed -i '/^ *#\[cfg_attr(unpatched,/d; /^ *#\[cfg(unpatched)\]$/,+1d' {} +
	# The second command takes out a section that had nothing but such a block.
	find "$1" -name '*.rst' -exec sed -zEi \
		-e ':a; s/\n( *)\.\. container:: checkout\n(\n|\1 [^\n]*\n)*\1 [^\n]*\n//; ta' \
		-e ':b; s/\n\n[^\n]+\n=+\n(\n[^\n]+\n=+\n|$)/\n\1/; tb' {} +
}

# unlink_absent_pages DIR: Sphinx warns of a link to a page that the tree lacks.
unlink_absent_pages() {
	local page script=
	while read -r page; do
		[[ ! -f $1/$page ]] || continue
		page=${page%.rst}
		script+="s|:doc:\`$page\`|rust-pmu's \`\`Documentation/$page.rst\`\`|g;"
		script+="s|:doc:\`([^\`<]*)\\s<$page>\`|\\1|g; s|\\n   $page\\n|\\n|;"
	done < <(find "$checkout/Documentation" -name '*.rst' -printf '%P\n')
	sed -zEi "$script" "$1"/*.rst
}

# stage NUMBER: puts our files in $work/stage-NUMBER, as they are after that template.
stage() {
	local dir=$work/stage-$1 file files=() regex script
	for file in "${!added_by[@]}"; do
		((${added_by[$file]} > $1)) || files+=("$file")
	done
	mkdir "$dir"
	(cd "$checkout" && cp --parents --no-preserve=mode -t "$dir" "${files[@]}")
	drop_checkout_parts "$dir"
	for file in "${!added_by[@]}"; do
		[[ -f $dir/$file || $file != rust/*.rs ]] || undeclare "$dir" "$file"
	done
	sed -n 's/^Entries: //p' /dev/null "${templates[@]:$1+1}" | while read -r file regex; do
		[[ ! -f $dir/$file ]] || drop_entries "$dir/$file" "$regex"
	done
	sed -n 's/^Before: //p' /dev/null "${templates[@]:$1+1}" | while read -r file script; do
		[[ ! -f $dir/$file ]] || sed -i "$script" "$dir/$file"
	done
	[[ ! -d $dir/Documentation ]] || unlink_absent_pages "$dir/Documentation"
}

# diff_stages OLD NEW
diff_stages() {
	local old new file path
	find "$work/stage-$2" -type f -printf '%P\n' | sort | while read -r file; do
		old=$work/stage-$1/$file new=$work/stage-$2/$file
		[[ ! -f $old || $(<"$old") != "$(<"$new")" ]] || continue
		path=$(path_in_tree "$file")
		echo "diff --git a/$path b/$path"
		if [[ -f $old ]]; then
			diff -au --label "a/$path" --label "b/$path" "$old" "$new"
		else
			echo "new file mode 100644"
			diff -au --label /dev/null --label "b/$path" /dev/null "$new"
		fi || (($? == 1))
	done
}

changes_to_linux() {
	sed -sn '/^diff --git /,$p' "$@"
}

# write_patches DIR: the patches for a tree. Ours are one, and leave MAINTAINERS alone.
write_patches() {
	local last=$((${#templates[@]} - 1))
	mkdir "$1"
	cp "$checkout"/tools/patches/*.patch "$1"
	assign_files
	stage "$last"
	{
		changes_to_linux "${templates[@]:0:last}"
		diff_stages none "$last"
	} >"$1/0301-perf-rust-drivers.patch"
}

# mail NUMBER TOTAL FILE: the headers, and the message in the file.
mail() {
	printf '%s\n' "From $(printf %040d 0) Mon Sep 17 00:00:00 2001" "From: $author" \
		'MIME-Version: 1.0' 'Content-Type: text/plain; charset=UTF-8' \
		'Content-Transfer-Encoding: 8bit'
	sed -E "/^(Upstream-Status:|---$)/,\$d; s|^Subject: \[PATCH\]|Subject: [PATCH $(printf %02d "$1")/$2]|" "$3"
}

diffstat() {
	cat "$@" | git -C "$work" apply --stat --summary
}

# write_series DIR: the patches for review, by $author. The cover letter is no .patch, since
# git am, Yocto and Buildroot would stop at it.
write_series() {
	local patches=("$checkout"/tools/patches/*.patch "${templates[@]}") number i name changes
	mkdir "$1" "$work/changes"
	assign_files
	for ((number = 1; number <= ${#patches[@]}; number++)); do
		name=$(basename "${patches[number - 1]%.*}")
		name=$(printf %04d "$number")-${name#*-}.patch
		changes=$(changes_to_linux "${patches[number - 1]}")
		i=$((number - 1 - ${#patches[@]} + ${#templates[@]}))
		{
			[[ -z $changes ]] || printf '%s\n' "${changes//@AUTHOR@/"$author"}"
			if ((i >= 0)); then
				stage "$i"
				diff_stages $((i - 1)) "$i"
			fi
		} >"$work/changes/$name"
		{
			mail "$number" "${#patches[@]}" "${patches[number - 1]}"
			# Yocto wants this line in the file. Here, git am keeps it out of the commit.
			printf '%s\n' --- "$(grep '^Upstream-Status:' "${patches[number - 1]}")" ''
			diffstat "$work/changes/$name"
			echo
			cat "$work/changes/$name"
		} >"$1/$name"
	done
	{
		mail 0 "${#patches[@]}" "$checkout/tools/patches/cover-letter.in"
		printf '\n%s (%d):\n' "${author% <*}" "${#patches[@]}"
		sed -n 's/^Subject: \[PATCH\]/ /p' "${patches[@]}"
	} >"$1/0000-cover-letter.txt"
}
