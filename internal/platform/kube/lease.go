package kube

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// leaseName names the Lease that the leader holds.
const leaseName = "berth"

// elector takes turns with others at holding a Lease. It follows the protocol
// of client-go's leaderelection, which links every API group in. Writes are
// conditional on the version read. A candidate waits until it has seen one
// version for the whole term, and a leader stops two thirds of a term after it
// began its last renewal, so only the rates of clocks matter.
type elector struct {
	client              *Client
	namespace, identity string
	term                time.Duration
	log                 *slog.Logger

	version string    // of the lease when last read
	since   time.Time // when that version was first seen
}

var errHeld = errors.New("another controller holds the lease")

// run calls lead whenever it holds the lease, with a context that ends before
// another can. It returns when ctx ends, or at once if its first try fails.
func (e *elector) run(ctx context.Context, lead func(context.Context)) error {
	for first := true; ctx.Err() == nil; first = false {
		began := time.Now()
		switch err := e.write(ctx, e.identity); {
		case err == nil:
			e.hold(ctx, began, lead)
		case ctx.Err() != nil:
		case errors.Is(err, errHeld):
			if first {
				e.log.Info("standing by", "cause", err)
			}
		case first:
			return err
		default:
			e.log.Warn("cannot take the lease", "cause", err)
		}
		sleep(ctx, e.term/5)
	}
	return nil
}

func (e *elector) hold(ctx context.Context, renewed time.Time, lead func(context.Context)) {
	e.log.Info("leading", "identity", e.identity)
	leading, stop := context.WithCancel(ctx)
	defer stop()
	left := func(renewed time.Time) time.Duration { return time.Until(renewed.Add(e.term * 2 / 3)) }
	expiry := time.AfterFunc(left(renewed), stop)
	defer expiry.Stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		lead(leading)
	}()
	for sleep(leading, e.term/5) {
		began := time.Now()
		if err := e.write(leading, e.identity); err == nil {
			expiry.Reset(left(began))
		} else if errors.Is(err, errHeld) {
			stop()
		}
	}
	<-done
	if ctx.Err() == nil {
		e.log.Warn("lost the lease")
		return
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.term/5)
	defer cancel()
	_ = e.write(parting, "") // spares the next leader the wait; failing that, the lease expires
}

// write names a holder, unless another's term is running.
func (e *elector) write(ctx context.Context, holder string) error {
	api, lease := e.client.coordination, &coordinationv1.Lease{}
	save := api.Put().Name(leaseName)
	err := e.client.do(ctx, "reading the lease", api.Get().Namespace(e.namespace).Resource("leases").Name(leaseName), lease)
	if apierrors.IsNotFound(err) {
		lease.Name, save = leaseName, api.Post()
	} else if err != nil {
		return err
	}
	if lease.ResourceVersion != e.version {
		e.version, e.since = lease.ResourceVersion, time.Now()
	}
	spec, now := &lease.Spec, metav1.NowMicro()
	if old := orZero(spec.HolderIdentity); old != e.identity {
		if old != "" && time.Since(e.since) < time.Duration(orZero(spec.LeaseDurationSeconds))*time.Second {
			return errHeld
		}
		spec.AcquireTime, spec.LeaseTransitions = &now, new(orZero(spec.LeaseTransitions)+1)
	}
	spec.HolderIdentity, spec.RenewTime, spec.LeaseDurationSeconds = &holder, &now, new(int32(math.Ceil(e.term.Seconds())))
	err = e.client.do(ctx, "writing the lease", save.Namespace(e.namespace).Resource("leases").Body(lease), nil)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return errHeld
	}
	return err
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
