package nvml

import (
	"fmt"
	"testing"
)

func TestTheHealthMaskIsRatedAsTheDriverDoesWhereThereIsNoSummary(t *testing.T) {
	const sound = 0b01_01_0001_10_10_10_10
	for mask, want := range map[uint32]string{
		0:                        "[] false",
		sound:                    "[] false",
		0b01_01_0001_10_10_10_01: "[degraded_bandwidth] false",
		0b01_01_0001_10_10_01_10: "[route_recovery] false",
		0b01_01_0001_10_01_10_10: "[route_unhealthy] true",
		0b01_01_0001_01_10_10_10: "[access_timeout_recovery] true",
		0b01_01_0011_10_10_10_10: "[incorrect_configuration wrong_chassis_serial] true",
		0b01_10_0001_10_10_10_10: "[no_partition] true",
		0b10_01_0001_10_10_10_10: "[global_fabric_manager_disconnected] false",
	} {
		if got := fmt.Sprint(fabricInfo{mask: mask}.health()); got != want {
			t.Errorf("%#b: %s", mask, got)
		}
	}
}
