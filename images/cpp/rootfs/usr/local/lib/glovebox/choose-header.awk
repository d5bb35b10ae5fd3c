# awk -f choose-header.awk HEADER... - < SOURCE prints the first precompiled
# HEADER whose includes are a subset of the leading includes of SOURCE. An extra
# include could change which names are declared and which overloads are called.

# Returns the "<name>" of an #include line, or "" for any other line.
function parse_include(line) {
	if (!match(line, /^[ \t]*#[ \t]*include[ \t]*<[^>]+>/)) return ""
	return substr(line, index(line, "<"), RLENGTH - index(line, "<") + 1)
}

FILENAME != "-" { header_includes[FILENAME, parse_include($0)] = 1; include_count[FILENAME]++; next }

in_comment || /^[ \t]*\/\*/ {
	comment_end = index($0, "*/")
	in_comment = !comment_end
	$0 = comment_end ? substr($0, comment_end + 2) : ""
}
/\\\r?$/ { exit }
/^[ \t\r]*(\/\/.*)?$/ { next }
!parse_include($0) { exit }
{ source_includes[parse_include($0)] = 1 }
/\/\*/ && !/\*\// { exit }

END {
	for (i = 1; i < ARGC - 1; i++) {
		match_count = 0
		for (name in source_includes) match_count += (ARGV[i], name) in header_includes
		if (match_count == include_count[ARGV[i]]) { print ARGV[i]; break }
	}
}
