package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

type hostRow struct {
	Name, Details string
	State         badge
}

// HostRows has a row for each drive, mount and script, and one for all the sensors of a kind, of which a server has dozens.
func (v view) HostRows() (rows []hostRow) {
	m := v.Machine
	if m == nil {
		return nil
	}
	// add takes a row's state from some checks, on one device if it names one.
	add := func(name, details, device string, checks ...string) {
		level := model.StatusOK
		if slices.ContainsFunc(v.Health.Unknown, func(u model.Unknown) bool { return slices.Contains(checks, u.Check) }) || details == "" {
			level = model.StatusUnknown
		}
		concerns := func(f model.Finding) bool {
			return slices.Contains(checks, f.Check) && (device == "" || f.Device.String() == device)
		}
		rows = append(rows, hostRow{name, details, v.state(concerns, level, string(level))})
	}
	ifKnown := func(value float64, format string) string {
		if value == 0 {
			return ""
		}
		return fmt.Sprintf(format, value)
	}
	add("Memory", ifKnown(m.MemoryBytes/(1<<30), "%.1f GiB"), "", "host_memory_missing", "host_memory_uncorrected", "host_memory_failing")
	add("CPUs", ifKnown(float64(m.Cores), "%.0f cores"), "", "host_cpu_missing")
	if m.BMC != nil {
		add("Fans", sensorsOf(m.BMC, model.KindFan), "", "fan_failed")
		add("Power supplies", sensorsOf(m.BMC, model.KindPowerSupply), "", "power_supply_failed")
		add("Temperatures", sensorsOf(m.BMC, model.KindTemperature), "", "host_temperature")
	}
	for _, p := range v.Health.HostParts {
		if p.Kind == model.KindDisk {
			add(p.Name(), strings.Join(append([]string{cmp.Or(p.Model, p.Address)}, p.Location()...), ", "), p.Address, "disk_failed")
		}
	}
	if v.Events != nil {
		add("File systems", "As the kernel log shows them", "", "filesystem_failed")
	}
	for _, mount := range m.Mounts {
		add("Mount "+mount.Path, describeMount(mount), mount.Path, "mount_unavailable")
	}
	for _, run := range m.Scripts {
		add("Script "+run.Name, cmp.Or(model.OrZero(run.Failure).Text, run.Output, fmt.Sprint("Exit code ", run.ExitCode)), run.Name, "site_script")
	}
	if m.IMEX != nil {
		add("IMEX", cmp.Or(model.OrZero(m.IMEX.Failure).Text, m.IMEX.Output), "", "imex_down")
	}
	if reboots := v.Health.History.Reboots(time.Time{}); len(reboots) > 0 {
		last := reboots[len(reboots)-1]
		add("Last reboot", v.Ago(last.Time)+": "+last.Cause(), "", model.CheckUncleanReboot)
	}
	return rows
}

func sensorsOf(bmc *model.BMCReading, kind model.Kind) string {
	if bmc.Failure != nil {
		return bmc.Failure.Text
	}
	return text.Count(len(slices.DeleteFunc(slices.Clone(bmc.Sensors), func(s model.Sensor) bool { return s.Kind() != kind || !s.Present() })), "sensor")
}

func describeMount(m model.Mount) string {
	if usage := model.OrZero(m.Usage); usage.Bytes > 0 {
		return fmt.Sprintf("%s, %.0f %% free", m.Type, 100*usage.FreeBytes/usage.Bytes)
	}
	return cmp.Or(model.OrZero(m.Failure).Text, m.Type, "Not mounted")
}
