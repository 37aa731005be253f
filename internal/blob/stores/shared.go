package stores

import (
	"context"
	"sync"

	"mergeinsert/internal/blob/object"
)

// serviceKey is all that a service is made from.
type serviceKey struct {
	connection  *Connection
	top, secret string
	// settings has those of the role, and the environment.
	settings string
}

// services lets the stores of a process share credentials and connections while their settings stay the same.
var services struct {
	sync.Mutex
	known map[serviceKey]*object.Service
}

func shared(ctx context.Context, key serviceKey, connect connector) (*object.Service, error) {
	const mostKept = 64
	services.Lock()
	defer services.Unlock()
	if service := services.known[key]; service != nil {
		return service, nil
	}
	service, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	if services.known == nil || len(services.known) == mostKept {
		services.known = map[serviceKey]*object.Service{}
	}
	services.known[key] = service
	return service, nil
}
