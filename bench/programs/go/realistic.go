//go:build ignore

// Makes 2,000 orders and reports the three regions with the most sales.
package main

import (
	"bufio"
	"fmt"
	"os"
	"sort"
)

type region struct {
	name  string
	total int
	cents []int
}

func main() {
	regions := []region{{name: "north"}, {name: "south"}, {name: "east"}, {name: "west"}, {name: "centre"}}
	seed := 1
	for range 2000 {
		seed = seed * 48271 % 2147483647
		r := &regions[seed%5]
		r.cents = append(r.cents, seed%9973)
		r.total += seed % 9973
	}
	sort.Slice(regions, func(i, j int) bool { return regions[i].total > regions[j].total })
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	for _, r := range regions[:3] {
		sort.Ints(r.cents)
		fmt.Fprintf(out, "%-8s%5d%10d%6d\n", r.name, len(r.cents), r.total, r.cents[len(r.cents)/2])
	}
}
