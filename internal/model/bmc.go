package model

import (
	"fmt"
	"strings"
	"time"
)

// The numbers in this file are those of the IPMI specification 2.0, tables 42-1 to 42-3 and 43-13.

// BMCReading is the latest poll of the baseboard management controller.
type BMCReading struct {
	At      time.Time `json:"at,omitzero"`
	Sensors []Sensor  `json:"sensors,omitempty"`
	// Log is nil if the event log could not be read.
	Log *BMCLog `json:"log,omitempty"`
	// Failure is set if nothing is known.
	Failure *Problem `json:"failure,omitempty"`
}

type BMCLog struct {
	// Events holds the latest, oldest first.
	Events []BMCEvent `json:"events,omitempty"`
	Full   bool       `json:"full,omitempty"`
}

// SensorID identifies one of the BMC's own sensors, and says how to read its states.
type SensorID struct {
	LUN         uint8 `json:"lun,omitempty"`
	Number      uint8 `json:"number"`
	Type        uint8 `json:"type"`
	ReadingType uint8 `json:"reading_type"`
}

type Sensor struct {
	SensorID
	// Name is unique, and has no slash.
	Name   string `json:"name"`
	Entity uint8  `json:"entity,omitempty"`
	// States is nil if the sensor has no reading, as in an empty bay. Unread is set if the BMC gave an error instead.
	States *uint16 `json:"states,omitempty"`
	Unread bool    `json:"unread,omitempty"`
}

// BMCEvent is a state that a sensor has entered. Time is by the BMC's own clock, which may be wrong.
type BMCEvent struct {
	SensorID
	ID    uint16    `json:"id"`
	Time  time.Time `json:"time"`
	State uint8     `json:"state"`
}

const (
	sensorTemperature, sensorFan, sensorPowerSupply, sensorPowerUnit, sensorCooling = 0x01, 0x04, 0x08, 0x09, 0x0a
	sensorOSStop, sensorWatchdog, sensorPresence                                    = 0x20, 0x23, 0x25

	readingThreshold, readingSeverity, readingPresence, readingRedundancy, readingSpecific = 0x01, 0x07, 0x08, 0x0b, 0x6f

	entityPowerSupply, entityFan, entityCoolingUnit = 0x0a, 0x1d, 0x1e
)

// Kind is empty for a sensor that no check looks at.
func (s Sensor) Kind() Kind {
	switch threshold := s.ReadingType == readingThreshold; {
	case s.Type == sensorTemperature && threshold:
		return KindTemperature
	case s.Type == sensorFan, s.Type == sensorCooling && !threshold, s.Type == sensorPresence && (s.Entity == entityFan || s.Entity == entityCoolingUnit):
		return KindFan
	case s.Type == sensorPowerSupply && !threshold, s.Type == sensorPowerUnit && s.IsRedundancy(), s.Type == sensorPresence && s.Entity == entityPowerSupply:
		return KindPowerSupply
	default:
		return ""
	}
}

// IsRedundancy is true for a sensor that stands for all the fans or all the supplies.
func (s SensorID) IsRedundancy() bool { return s.ReadingType == readingRedundancy }

func (s Sensor) Part() Part { return Part{Kind: s.Kind(), Label: s.Name} }

// Present reports whether the sensor shows that its part is there. An empty bay and a part that was pulled look the same.
func (s Sensor) Present() bool {
	switch states := OrZero(s.States); {
	case s.States == nil:
		return false
	case s.ReadingType == readingPresence:
		return states&0b10 != 0
	case s.ReadingType == readingSpecific && s.Type == sensorPresence:
		return states&0b01 != 0
	case s.ReadingType == readingSpecific:
		return states&0xff != 0
	default:
		return true
	}
}

type sensorFault struct {
	severity Severity
	words    string
}

// faults holds by its bit each state that is one. A state that is only "asserted" is good on some machines, and so is none.
func (s SensorID) faults() map[uint8]sensorFault {
	switch {
	case s.ReadingType == readingThreshold && s.Type == sensorTemperature:
		return map[uint8]sensorFault{
			1: {Warning, "below its critical limit"}, 2: {Warning, "below its non-recoverable limit"},
			4: {Warning, "above its critical limit"}, 5: {Critical, "above its non-recoverable limit"},
		}
	case s.ReadingType == readingThreshold:
		return map[uint8]sensorFault{1: {Warning, "critically slow"}, 2: {Warning, "stopped or nearly so"}, 4: {Warning, "critically fast"}, 5: {Warning, "far too fast"}}
	case s.ReadingType == readingSeverity:
		return map[uint8]sensorFault{2: {Warning, "critical"}, 3: {Warning, "failed"}, 5: {Warning, "critical"}, 6: {Warning, "failed"}}
	case s.IsRedundancy():
		lost, degraded := sensorFault{Warning, "redundancy lost"}, sensorFault{Warning, "redundancy degraded"}
		return map[uint8]sensorFault{1: lost, 2: degraded, 3: lost, 4: lost, 5: {Critical, "too few left for the node"}, 6: degraded, 7: degraded}
	case s.ReadingType == readingSpecific && s.Type == sensorPowerSupply:
		return map[uint8]sensorFault{
			1: {Warning, "failed"}, 2: {Warning, "about to fail"}, 3: {Warning, "input lost"}, 4: {Warning, "input lost or out of range"},
			5: {Warning, "input out of range"}, 6: {Warning, "wrongly configured"},
		}
	default:
		return nil
	}
}

// Fault gives the most severe of the sensor's states, and words for them all. Both are empty if there is no fault.
func (s Sensor) Fault() (severity Severity, words string) {
	var all []string
	faults := s.faults()
	for bit := range uint8(8) {
		if fault, isFault := faults[bit]; isFault && OrZero(s.States)&(1<<bit) != 0 {
			if all = append(all, fault.words); severity != Critical {
				severity = fault.severity
			}
		}
	}
	return severity, strings.Join(Union(all), ", ")
}

// IsFault reports whether the event is the start of one. A threshold has two events, for the way down and for the way up.
func (e BMCEvent) IsFault() bool {
	bit := e.State
	if e.ReadingType == readingThreshold {
		bit /= 2
	}
	_, isFault := e.faults()[bit]
	return isFault
}

// RebootCause is empty unless the event ends a boot. evenIfOrderly is false for those that can also follow a shutdown.
func (e BMCEvent) RebootCause() (cause string, evenIfOrderly bool) {
	switch {
	case e.ReadingType != readingSpecific:
	case e.Type == sensorPowerUnit && e.State == 4:
		return "a loss of power", false
	case e.Type == sensorWatchdog && e.State >= 1 && e.State <= 3:
		return "a reset by the watchdog", false
	case e.Type == sensorOSStop && e.State <= 1:
		return "a crash of the kernel", true
	}
	return "", false
}

// String also identifies the event, since ids start again once the log is cleared.
func (e BMCEvent) String() string {
	return fmt.Sprintf("record %#x of the BMC's event log, at %s by its clock", e.ID, e.Time.UTC().Format(time.DateTime))
}
