package model

import (
	"fmt"
	"strings"
)

// Files of earlier releases have some facts only in their sentences. These functions move them into the fields when such a file is read.
// The words here are those that were stored, and do not follow a change of today's messages.

// Migrate fills in the process of a finding that was stored without one.
func (f *Finding) Migrate() {
	if f.PID == 0 {
		_, _ = fmt.Sscanf(f.Evidence, "pid=%d,", &f.PID)
	}
}

// Migrate fills in the codes of incidents, and the loopback flag of failed tests, that were stored without them.
func (h *History) Migrate() {
	for at := range h.Incidents {
		if i := &h.Incidents[at]; i.Code == 0 {
			_, _ = fmt.Sscanf(strings.TrimPrefix(i.Summary, "S"), "Xid %d,", &i.Code)
		}
	}
	for at := range h.DiagFailures {
		f := &h.DiagFailures[at]
		f.Loopback = f.Loopback || strings.Contains(f.Reason, "looped back inside the card")
	}
}
