// Package cause holds the tokens that say what kind of fault has stopped or slowed a job.
package cause

import "gpu_node_exporter/internal/model/action"

// Cause is a short token. Scripts act on it, so none is ever renamed.
type Cause string

const (
	// Hardware is a part or a link.
	Hardware Cause = "hardware"
	// Setup is the driver, the fabric manager, a setting of the network or of a library, or shared storage.
	Setup Cause = "setup"
	// Application is the job's own code, or its use of memory or time.
	Application Cause = "application"
	// Unknown means that something failed or could not be asked, and the evidence does not say why.
	Unknown Cause = "unknown"
	// None means that everything was read, and nothing in it failed.
	None Cause = "none"
)

// OfAction gives the cause that a remedy implies.
func OfAction(a action.Action) Cause {
	switch a {
	case action.FixDriver, action.FixConfig, action.CheckFabric, action.CheckLicense, action.UpdateFirmware:
		return Setup
	case action.RestartApp:
		return Application
	case action.Investigate, action.Ignore, action.ClearCounters, "":
		return Unknown
	default:
		return Hardware
	}
}
