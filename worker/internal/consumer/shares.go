package consumer

import "time"

// tenantShare is one tenant's use of a worker's slots. Jobs with no tenant share the name "".
type tenantShare struct {
	runningCount int
	// slotTime is the slot time that the tenant has used beyond that of the waiting tenant that has used the least.
	// So a tenant gains no credit while it is absent, and no debt while no other tenant waits.
	slotTime time.Duration
}

// tenantShares holds the shares that are not zero.
type tenantShares struct {
	byTenant   map[string]tenantShare
	updateTime time.Time
}

// addRunningJobs changes tenant's number of running jobs by delta.
func (s *tenantShares) addRunningJobs(tenant string, delta int, now time.Time) {
	s.chargeRunningJobs(now)
	share := s.byTenant[tenant]
	share.runningCount += delta
	s.byTenant[tenant] = share
}

// chargeRunningJobs adds the slot time that has been used since the previous call.
func (s *tenantShares) chargeRunningJobs(now time.Time) {
	elapsed := now.Sub(s.updateTime)
	s.updateTime = now
	for tenant, share := range s.byTenant {
		if share.runningCount > 0 {
			share.slotTime += time.Duration(share.runningCount) * elapsed
			s.byTenant[tenant] = share
		}
	}
}

// subtractSlotTime reduces the slot time of every tenant by up to amount.
func (s *tenantShares) subtractSlotTime(amount time.Duration) {
	for tenant, share := range s.byTenant {
		share.slotTime -= min(share.slotTime, amount)
		if s.byTenant[tenant] = share; share == (tenantShare{}) {
			delete(s.byTenant, tenant)
		}
	}
}
