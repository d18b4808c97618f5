package remote

import (
	"sync"
	"time"

	"google.golang.org/grpc"
)

// In an outage every call fails, which is no reason for a TLS handshake with each.
const minRedialInterval = 3 * time.Second

// connection can be dialled afresh. A Service chooses a pod once for each TCP connection, and a pod
// that has become a standby keeps its connections open.
type connection struct {
	dial func() (*grpc.ClientConn, error)

	mutex     sync.Mutex
	current   *grpc.ClientConn
	redialled time.Time
}

func newConnection(dial func() (*grpc.ClientConn, error)) (*connection, error) {
	current, err := dial()
	return &connection{dial: dial, current: current}, err
}

func (c *connection) get() *grpc.ClientConn {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.current
}

// redial leaves the failed connection open for as long as a call on it can last.
func (c *connection) redial(failed *grpc.ClientConn, callTimeout time.Duration) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.current != failed || time.Since(c.redialled) < minRedialInterval {
		return
	}
	if fresh, err := c.dial(); err == nil {
		c.current, c.redialled = fresh, time.Now()
		time.AfterFunc(callTimeout, func() { _ = failed.Close() })
	}
}

func (c *connection) close() {
	// The only possible error says that the connection is closed already.
	_ = c.get().Close()
}
