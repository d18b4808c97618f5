package provider

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"scalewright.dev/karpenter-bridge/internal/api"
)

// How long after a failed Create its machine may still turn up in a list. A provider goes on with a
// launch whose call has timed out.
const settleTime = 10 * time.Minute

// unansweredLaunches are those that failed in a way that does not rule out a machine.
type unansweredLaunches struct {
	mutex   sync.Mutex
	byClaim map[types.UID]unansweredLaunch
	// inherited has every class that this process has met, with the time of that meeting if the class
	// may have had machines by then.
	inherited map[string]time.Time
}

type unansweredLaunch struct {
	className string
	at        time.Time
}

// Unsettled reports whether the class may have a machine that no list shows yet.
func (p *CloudProvider) Unsettled(class *api.NodeClass) bool {
	u, now := &p.unanswered, p.Clock.Now()
	if now.Sub(u.inherit(class, now)) <= settleTime {
		return true
	}
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.expire(now)
	for _, launch := range u.byClaim {
		if launch.className == class.Name {
			return true
		}
	}
	return false
}

// inherit assumes that the last leader died in the middle of a launch, if the class allows for that.
// MayHaveMachines is stored before each launch, so it covers a kill that left no time for a record.
func (u *unansweredLaunches) inherit(class *api.NodeClass, now time.Time) time.Time {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	at, hasMet := u.inherited[class.Name]
	if !hasMet && class.Status.MayHaveMachines {
		at = now
	}
	u.inherited[class.Name] = at
	return at
}

func (u *unansweredLaunches) add(claim types.UID, className string, now time.Time) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.expire(now)
	u.byClaim[claim] = unansweredLaunch{className, now}
}

func (u *unansweredLaunches) has(claim types.UID) bool {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	_, found := u.byClaim[claim]
	return found
}

func (u *unansweredLaunches) remove(claim types.UID) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	delete(u.byClaim, claim)
}

func (u *unansweredLaunches) expire(now time.Time) {
	maps.DeleteFunc(u.byClaim, func(_ types.UID, launch unansweredLaunch) bool {
		return now.Sub(launch.at) > settleTime
	})
}
