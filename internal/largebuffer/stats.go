package largebuffer

import "runtime/metrics"

// heapStats is a snapshot of the runtime's memory metrics.
type heapStats struct {
	// liveBytes survived the last collection, and newBytes is the growth of the heap since then.
	liveBytes, newBytes uint64
	scannableBytes      uint64
	// retainedBytes is the memory that the runtime has not released to the system.
	// It consists of liveBytes, newBytes, freeBytes and overheadBytes.
	retainedBytes, freeBytes, overheadBytes uint64
	isGCEnabled                             bool
}

func readHeapStats() heapStats {
	var stats heapStats
	var objectBytes, totalBytes, releasedBytes, gcPercent uint64
	fields := []struct {
		metricName string
		value      *uint64
	}{
		{"/gc/heap/live:bytes", &stats.liveBytes},
		{"/gc/scan/total:bytes", &stats.scannableBytes},
		{"/gc/gogc:percent", &gcPercent},
		{"/memory/classes/heap/objects:bytes", &objectBytes},
		{"/memory/classes/heap/free:bytes", &stats.freeBytes},
		{"/memory/classes/heap/released:bytes", &releasedBytes},
		{"/memory/classes/total:bytes", &totalBytes},
	}
	samples := make([]metrics.Sample, len(fields))
	for i, field := range fields {
		samples[i].Name = field.metricName
	}
	metrics.Read(samples)
	for i, field := range fields {
		*field.value = samples[i].Value.Uint64()
	}
	stats.newBytes = objectBytes - min(objectBytes, stats.liveBytes)
	stats.retainedBytes = totalBytes - releasedBytes
	stats.overheadBytes = stats.retainedBytes - stats.freeBytes - objectBytes
	stats.isGCEnabled = int64(gcPercent) >= 0
	return stats
}

// computeGarbageAllowance returns the smallest gain in bytes that justifies a collection.
func (s heapStats) computeGarbageAllowance() uint64 {
	return max(minGarbageBytes, minGarbageRatio*s.scannableBytes)
}

func (s heapStats) isWorthCollecting(gainBytes uint64) bool {
	return s.isGCEnabled && gainBytes >= s.computeGarbageAllowance()
}
