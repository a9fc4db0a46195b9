// Package action holds the tokens that tell an operator what to do.
package action

import (
	"maps"
	"slices"
)

// Action is a short token, fit for a label.
type Action string

// The actions. Users route on them, so none is ever renamed.
const (
	Ignore         Action = "ignore"
	Investigate    Action = "investigate"
	RestartApp     Action = "restart_app"
	ResetGPU       Action = "reset_gpu"
	RebootNode     Action = "reboot_node"
	PowerCycle     Action = "power_cycle"
	ContactVendor  Action = "contact_vendor"
	Reseat         Action = "reseat"
	CheckCable     Action = "check_cable"
	CheckCooling   Action = "check_cooling"
	CheckPower     Action = "check_power"
	CheckFabric    Action = "check_fabric"
	CheckLicense   Action = "check_license"
	FixConfig      Action = "fix_config"
	FixDriver      Action = "fix_driver"
	UpdateFirmware Action = "update_firmware"
	ClearCounters  Action = "clear_counters"
)

var sentences = map[Action]string{
	Ignore:         "No action is needed, unless it keeps coming back.",
	Investigate:    "Look up the code in NVIDIA's documentation.",
	RestartApp:     "Restart the application. If it fails on other GPUs too, debug it.",
	ResetGPU:       "Drain the GPU and reset it with nvidia-smi -r, or reboot.",
	RebootNode:     "Drain the node and reboot it. If the fault returns, contact the vendor.",
	PowerCycle:     "Drain the node and power it off and on; a warm reboot is often not enough.",
	ContactVendor:  "Run nvidia-bug-report.sh and contact the vendor.",
	Reseat:         "Drain the node, power it off, and reseat the card and its riser.",
	CheckCable:     "Check the cable, its modules and the switch port.",
	CheckCooling:   "Check the fans, the airflow and the inlet temperature.",
	CheckPower:     "Check the power supplies and cables.",
	CheckFabric:    "Check the fabric's manager: nvidia-fabricmanager, IMEX or the subnet manager.",
	CheckLicense:   "Check nvidia-gridd, its token and the license server.",
	FixConfig:      "Correct the setting in the firmware, the kernel or the driver.",
	FixDriver:      "Install or load the driver, with all its parts at the same version.",
	UpdateFirmware: "Bring comparable cards to the same firmware version.",
	ClearCounters:  "Note the counts, then clear them with perfquery -R.",
}

func All() []Action { return slices.Sorted(maps.Keys(sentences)) }

// Sentence spells the action out where no check gives advice of its own.
func (a Action) Sentence() string { return sentences[a] }

// TakesOutOfService reports whether a GPU is unfit for work until the action is taken.
func (a Action) TakesOutOfService() bool {
	return a == ResetGPU || a == RebootNode || a == PowerCycle || a == CheckPower || a == ContactVendor
}

// IsResetOrReboot reports whether a program can take the action.
func (a Action) IsResetOrReboot() bool { return a == ResetGPU || a == RebootNode }
