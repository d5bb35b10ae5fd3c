# Makes 2,000 orders and reports the three regions with the most sales.
set -eu
regions=(north south east west centre)
seed=1
for ((i = 0; i < 2000; i++)); do
	seed=$((seed * 48271 % 2147483647))
	echo "${regions[seed % 5]} $((seed % 9973))"
done | sort -k2n | awk '
	{ cents[$1, count[$1]++] = $2; total[$1] += $2 }
	END { for (r in count) printf "%-8s%5d%10d%6d\n", r, count[r], total[r], cents[r, int(count[r] / 2)] }
' | sort -k3nr | head -3
