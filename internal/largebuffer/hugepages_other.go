//go:build !linux

package largebuffer

func adviseHugePages([]byte) {}
