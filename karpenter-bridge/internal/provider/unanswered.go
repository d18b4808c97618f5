package provider

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// How long after a failed Create its machine may still turn up in a list. A provider goes on with a
// launch whose call has timed out.
const settleTime = 10 * time.Minute

// unansweredLaunches are those that failed in a way that does not rule out a machine.
type unansweredLaunches struct {
	mutex   sync.Mutex
	byClaim map[types.UID]unansweredLaunch
}

type unansweredLaunch struct {
	className string
	at        time.Time
}

// Unsettled reports whether the class may have a machine that no list shows yet.
func (p *CloudProvider) Unsettled(className string) bool {
	u := &p.unanswered
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.expire(p.Clock.Now())
	for _, launch := range u.byClaim {
		if launch.className == className {
			return true
		}
	}
	return false
}

func (u *unansweredLaunches) add(claim types.UID, className string, now time.Time) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.byClaim == nil {
		u.byClaim = map[types.UID]unansweredLaunch{}
	}
	u.expire(now)
	u.byClaim[claim] = unansweredLaunch{className, now}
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
