// Controller keeps the replicas of some services at the numbers that are wanted, as a
// Kubernetes controller would, in a pretend cluster whose calls often fail.
//
//	go run ./examples/controller
package main

import (
	"context"
	"log"
	"time"

	"github.com/tocklib/tock/sched"
)

// resync is how often a service is looked at though no change is known.
const resync = 10 * time.Minute

// control reconciles each service of c whenever it changes, until the group ends.
func control(ctx context.Context, c *cluster, logf func(string, ...any)) *sched.Group {
	g := sched.New(ctx, sched.WithWorkers(4), sched.WithErrorHandler(func(err error) { logf("%v", err) }))
	api := sched.NewLimiter[string](g, sched.Limit{Every: 100 * time.Millisecond, Burst: 10})

	var services *sched.WorkQueue[string]
	services = sched.NewWorkQueue(g, func(ctx context.Context, name string) error {
		wanted, running, exists := c.get(name) // its present state, however many changes led to it
		if !exists {
			return nil
		}
		services.Add(name, resync)
		if running == wanted {
			return nil
		}
		logf("%s: scaling from %d to %d", name, running, wanted)
		return c.scale(ctx, name, wanted) // An error is retried, ever less often.
	}, api.Key("cluster"), sched.Timeout(30*time.Second))

	c.watch(func(name string) { services.Add(name, 0) })
	return g
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	c := newCluster(0.5)
	g := control(ctx, c, log.Printf)
	c.want("web", 3)
	c.want("database", 1)
	c.want("web", 5)
	log.Print("ended: ", g.Wait())
}
