# Bash sources this file (BASH_ENV) before it opens its script, so "bash main.sh" can start before
# the job and block here until the command arrives. Only that prestarted Bash has a socket as descriptor 3.
unset BASH_ENV
if [[ $0 == main.sh && -S /dev/fd/3 ]]; then
	printf . >&3
	mapfile -d '' -u 3
	exec 3>&-
	((${#MAPFILE[@]})) || exit
	# Any other command needs a new Bash: "set --" would leave BASH_ARGV empty.
	[[ ${MAPFILE[*]} == 'bash main.sh' ]] || exec "${MAPFILE[@]}"
	unset MAPFILE
	SECONDS=0
fi
: bash # Restores $_.
