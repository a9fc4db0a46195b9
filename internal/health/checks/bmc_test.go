package checks

import (
	"strings"

	"gpu_node_exporter/internal/model"
)

// sensors are a fan, two supplies and an empty bay, their redundancy, and a temperature.
func sensors(states map[string]uint16) func(*node) {
	return func(n *node) {
		bmc := &model.BMCReading{Log: &model.BMCLog{}}
		for i, s := range []struct {
			name              string
			kind, readingType uint8
			healthy           uint16
		}{{"FAN1", 4, 1, 0xc0}, {"PS1", 8, 0x6f, 1}, {"PS2", 8, 0x6f, 0x81}, {"PS3", 8, 0x6f, 0}, {"Redundancy", 9, 0x0b, 1}, {"Inlet", 1, 1, 0xc8}} {
			state, changed := states[s.name]
			sensor := model.Sensor{SensorID: model.SensorID{Number: uint8(i), Type: s.kind, ReadingType: s.readingType}, Name: s.name, States: &s.healthy}
			switch {
			case state == noReading:
				sensor.States = nil
			case state == readError:
				sensor.States, sensor.Unread = nil, true
			case changed:
				sensor.States = &state
			}
			bmc.Sensors = append(bmc.Sensors, sensor)
		}
		n.Machine = &model.MachineReading{BMC: bmc}
	}
}

const noReading, readError = 0xfffe, 0xffff

func sensor(name string, state uint16) func(*node) { return sensors(map[string]uint16{name: state}) }

func silentBMC(n *node) {
	n.Machine = &model.MachineReading{BMC: &model.BMCReading{Failure: model.NewProblem(model.BMCSilent, "")}}
}

func noBMC(n *node) { n.Machine = &model.MachineReading{} }

var (
	goodSensors = is("", sensors(nil))
	bmcUnknown  = "host_temperature?REASON, fan_failed?REASON, power_supply_failed?REASON"
)

var bmcScenarios = map[string]scenario{
	"no BMC is normal, unless there was one": {is("", noBMC), goodSensors, is(strings.ReplaceAll(bmcUnknown, "REASON", "no_device_nodes"), noBMC)},
	"a slow fan":                             {is("", sensor("FAN1", 1)), is("fan_failed FAN1", sensor("FAN1", 3)), goodSensors},
	"a silent BMC disproves nothing":         {is("fan_failed FAN1", sensor("FAN1", 7)), is("fan_failed FAN1, "+strings.ReplaceAll(bmcUnknown, "REASON", "bmc_silent"), silentBMC).restarted()},
	"a temperature":                          {is("host_temperature Inlet warning", sensor("Inlet", 0x18)), is("host_temperature Inlet", sensor("Inlet", 0x38)), is("", sensor("Inlet", noReading))},
	"a supply hides the redundancy":          {is("power_supply_failed PS1", sensors(map[string]uint16{"PS1": 9, "Redundancy": 2})), is("power_supply_failed Redundancy", sensor("Redundancy", 2))},
	"too few supplies":                       {is("power_supply_failed Redundancy critical, power_supply_failed PS1", sensors(map[string]uint16{"PS1": 3, "Redundancy": 0x20}))},
	"a supply that is pulled is missed": {
		goodSensors, is("power_supply_failed PS2", sensor("PS2", 0)), is("power_supply_failed PS2", sensor("PS2", noReading)).rebooted(),
		is("", sensor("PS2", 0), forgets("PS2")), is("", sensor("PS2", 0)),
	},
	"a supply that never reads": {is("", sensor("PS3", readError)), is("power_supply_failed?unreadable", sensor("PS1", readError))},
	"a sensor with a new name":  {goodSensors, is("", sensors(nil), func(n *node) { n.Machine.BMC.Sensors[0].Name = "Fan 1" })},
	"an old event": {is("", sensors(nil), func(n *node) {
		n.Machine.BMC.Log.Events = []model.BMCEvent{{SensorID: n.Machine.BMC.Sensors[1].SensorID, State: 3}}
	})},
	"a full event log": {is("bmc_log_full", sensors(nil), func(n *node) { n.Machine.BMC.Log.Full = true })},
}
