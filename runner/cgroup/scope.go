package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const (
	scopeTimeout      = 10 * time.Second
	scopePollInterval = time.Millisecond
)

// enterScope asks systemd to move this process from sharedGroup to a new delegated
// scope. A command that is started from a shell shares the shell's cgroup.
func enterScope(sharedGroup Group) (Group, error) {
	sharedDir := sharedGroup[memoryController]
	properties, err := buildScopeProperties(sharedDir, os.Getpid(), os.Geteuid())
	if err != nil {
		return nil, err
	}
	for _, fileName := range []string{"memory.max", "memory.high", "cpu.max"} {
		limit := (&reader{group: sharedGroup}).readText(memoryController, fileName)
		if limit != "" && !strings.HasPrefix(limit, "max") {
			return nil, fmt.Errorf("moving to a new scope would bypass the cgroup's %s of %s", fileName, limit)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), scopeTimeout)
	defer cancel()
	if err := startScope(ctx, os.Geteuid(), properties); err != nil {
		return nil, fmt.Errorf("start systemd scope: %w", err)
	}
	findScope := func() (Group, error) {
		group, err := FindByPID(os.Getpid())
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		if group[memoryController] == sharedDir {
			return nil, fmt.Errorf("process is still in cgroup %s", sharedDir)
		}
		return group, nil
	}
	scope, err := backoff.Retry(ctx, findScope, backoff.WithBackOff(backoff.NewConstantBackOff(scopePollInterval)))
	if err != nil {
		return nil, fmt.Errorf("wait for systemd to move the process to its scope: %w", backoff.LastError(err))
	}
	return scope, nil
}

// buildScopeProperties returns the properties of a scope for pid, which is in the
// cgroup dir. The scope is in the same slice as the current unit, and stops with
// that unit if it is a service.
func buildScopeProperties(dir string, pid, uid int) ([]systemd.Property, error) {
	unit := filepath.Base(dir)
	slice := filepath.Base(filepath.Dir(dir))
	// Root uses the system manager, and other users their own. A manager can refer only to its own units.
	isSameManager := (uid == 0) != strings.Contains(dir, "/user@")
	properties := []systemd.Property{
		systemd.PropPids(uint32(pid)),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
	switch unitType := filepath.Ext(unit); {
	case unitType == ".service" && isSameManager:
		properties = append(properties, systemd.PropBindsTo(unit))
	case unitType != ".scope":
		return nil, fmt.Errorf("cgroup %s is not a systemd scope or service managed by uid %d", dir, uid)
	}
	if isSameManager && filepath.Ext(slice) == ".slice" {
		properties = append(properties, systemd.PropSlice(slice))
	}
	return properties, nil
}

// startScope queues the start of a transient scope in the systemd manager of uid.
func startScope(ctx context.Context, uid int, properties []systemd.Property) error {
	conn, err := connectToManager(ctx, uid)
	if err != nil {
		return fmt.Errorf("connect to D-Bus: %w", err)
	}
	defer conn.Close()
	_, err = conn.StartTransientUnitContext(ctx, "glovebox-"+rand.Text()[:10]+".scope", "fail", properties, nil)
	return err
}

// connectToManager uses the system bus for root and the user bus otherwise. It does
// not use systemd.NewUserConnectionContext, which runs dbus-launch if there is no bus.
func connectToManager(ctx context.Context, uid int) (*systemd.Conn, error) {
	if uid == 0 {
		return systemd.NewSystemConnectionContext(ctx)
	}
	address := os.Getenv("DBUS_SESSION_BUS_ADDRESS")
	if runtimeDir := os.Getenv("XDG_RUNTIME_DIR"); address == "" && runtimeDir != "" {
		address = "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(runtimeDir, "bus"))
	}
	if address == "" {
		return nil, errors.New("neither DBUS_SESSION_BUS_ADDRESS nor XDG_RUNTIME_DIR is set")
	}
	auth := dbus.AuthExternal(strconv.Itoa(os.Geteuid()))
	return systemd.NewConnection(func() (*dbus.Conn, error) {
		return dbus.Connect(address, dbus.WithContext(ctx), dbus.WithAuth(auth))
	})
}
