package main

import (
	"iter"
	"time"
)

// ANCHOR: snapshot
// snapshot is what the autoscaler is told: the cloud's last list, plus this process's own writes.
// Its keys are provider IDs, or placeholders for the machines that have no ID yet.
type snapshot map[string]*member

type member struct {
	group string
	phase phase
	err   error     // why its create failed
	seen  time.Time // when the cloud last spoke of it
	// A deleted member is hidden but remembered, so that a late list cannot bring it back.
	isDeleted bool
}

type phase int

const (
	queued    phase = iota // waiting for its turn to be created
	sending                // the create is on its way
	uncertain              // the create failed, but may have made a machine
	failed                 // the create made no machine
	booting
	running
)

// ANCHOR_END: snapshot

// rememberDeleted is longer than the autoscaler goes on naming an instance from its caches.
const rememberDeleted = 10 * time.Minute

func placeholder(name string) string { return "placeholder://" + name }

// members yields a group's instances.
func (s snapshot) members(group string) iter.Seq2[string, *member] {
	return func(yield func(string, *member) bool) {
		for id, m := range s {
			if m.group == group && !m.isDeleted && !yield(id, m) {
				return
			}
		}
	}
}

// target is counted and never stored, so it cannot disagree with the instances.
func (s snapshot) target(group string) (count int32) {
	for range s.members(group) {
		count++
	}
	return count
}

// adopt records a machine, in place of its placeholder if it has one.
func (s snapshot) adopt(machine Machine) {
	delete(s, placeholder(machine.Name))
	m := s[machine.ProviderID]
	if m == nil {
		m = &member{group: machine.Group, phase: booting}
		s[machine.ProviderID] = m
	}
	if machine.HasBooted {
		m.phase = running
	}
	if !m.isDeleted {
		m.seen = time.Now()
	}
}

// ANCHOR: merge
// merge takes in a list that is sure to show every write made before the time complete.
func (s snapshot) merge(machines []Machine, complete time.Time) {
	for id, m := range s {
		switch {
		case !m.seen.Before(complete):
			// The list is too old to say anything about this one.
		case m.isDeleted:
			if time.Since(m.seen) > rememberDeleted {
				delete(s, id)
			}
		case m.phase == uncertain:
			m.phase = failed
		case m.phase == booting || m.phase == running:
			delete(s, id)
		}
	}
	// Whatever the list does have comes back here, and replaces its placeholder.
	for _, machine := range machines {
		s.adopt(machine)
	}
}

// ANCHOR_END: merge
