package connect

import (
	"context"
	"net"
	"sync"
	"time"
)

// dialTimeout bounds connecting, and then the wait for the server's first byte. A statement may take any time.
var dialTimeout = 10 * time.Second

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &greeted{Conn: conn}, conn.SetReadDeadline(time.Now().Add(dialTimeout))
}

// greeted lifts its deadline after the first read.
type greeted struct {
	net.Conn
	once sync.Once
}

func (c *greeted) Read(into []byte) (int, error) {
	defer c.once.Do(func() { _ = c.SetReadDeadline(time.Time{}) }) // this fails only if the connection is closed
	return c.Conn.Read(into)
}
