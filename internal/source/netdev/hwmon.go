package netdev

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/sys/sysfs"
)

// readTemperatures reads the sensors of a PCI function. See the kernel's Documentation/hwmon/sysfs-interface.rst.
func readTemperatures(function string, problems sysfs.Problems) map[string]float64 {
	dir := sysfs.Open(filepath.Join(function, "hwmon"), problems)
	defer dir.Close()
	temperatures := map[string]float64{}
	chips, _ := dir.Names(".")
	for _, chip := range chips {
		files, _ := dir.Names(chip)
		for _, file := range files {
			sensor, isInput := strings.CutSuffix(file, "_input")
			if !isInput || !strings.HasPrefix(sensor, "temp") {
				continue
			}
			if celsius := sysfs.Optional(dir, chip+"/"+file, parseTemperature); celsius != nil {
				temperatures[cmp.Or(dir.Label(chip+"/"+sensor+"_label"), sensor)] = *celsius
			}
		}
	}
	return temperatures
}

// parseTemperature takes zero for no value, as mlx5 does of a module's sensor.
func parseTemperature(s string) (float64, error) {
	millidegrees, err := strconv.ParseInt(s, 10, 32)
	if err == nil && millidegrees == 0 {
		err = sysfs.ErrUnreported
	}
	return float64(millidegrees) / 1000, err
}
