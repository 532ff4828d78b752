package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// leaseName names the Lease that the leader holds.
const leaseName = "berth"

// whileLeading calls lead whenever the controller holds the Lease, with a context that
// ends when it no longer does. It returns when ctx ends, or at once if it may not make the Lease.
func (c *Controller) whileLeading(ctx context.Context, lead func(context.Context)) error {
	leases, meta := coordinationclient.New(c.Client.coordination), metav1.ObjectMeta{Namespace: c.Namespace, Name: leaseName}
	_, err := leases.Leases(c.Namespace).Create(ctx, &coordinationv1.Lease{ObjectMeta: meta}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil {
		return fmt.Errorf("making the lease at %s: %w", c.Client.host, err)
	}
	host, _ := os.Hostname()                                 // only a courtesy to whoever reads the lease
	term := (c.Term + time.Second - 1).Truncate(time.Second) // a Lease counts whole seconds
	for ctx.Err() == nil {
		elected, ended := make(chan context.Context, 1), make(chan struct{})
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{LeaseMeta: meta, Client: leases, LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()}},
			// These are in the proportions of Kubernetes' own controllers: 15, 10 and 2 s.
			LeaseDuration: term, RenewDeadline: term * 10 / 15, RetryPeriod: term * 2 / 15,
			ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(leading context.Context) { elected <- leading },
				OnStoppedLeading: func() { close(ended) },
			},
		})
		if err != nil {
			return err
		}
		go elector.Run(logr.NewContextWithSlogLogger(ctx, c.Log))
		select {
		case leading := <-elected:
			c.Log.Info("leading")
			lead(leading)
			<-ended
		case <-ended:
		}
	}
	return nil
}
