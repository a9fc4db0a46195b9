package machine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// The offsets are those of the full and the compact sensor data record, in sections 43.1 and 43.2 of the IPMI specification.
const (
	fullRecord, compactRecord = 1, 2
	headerBytes               = 5
	// pieceBytes is what every BMC gives at once. The first piece tells whether the rest is needed.
	pieceBytes = 16
	ownAddress = 0x20
	lastRecord = 0xffff
	maxRecords = 4096
)

func bytesOf(id uint16) []byte { return binary.LittleEndian.AppendUint16(nil, id) }

// listSensors returns those that a check looks at, without their states. Those of other controllers would need bridged requests, and are left out.
func listSensors(x exchange) (sensors []model.Sensor, err error) {
	reservation, err := x.ask(reserveRepository, 2)
	if errors.As(err, new(completionCode)) { // a BMC that has none needs none
		reservation, err = []byte{0, 0}, nil
	}
	taken := map[string]bool{}
	for id, count := uint16(0), 0; id != lastRecord && err == nil; count++ {
		if count == maxRecords {
			return nil, fmt.Errorf("the BMC lists more than %d sensors", maxRecords)
		}
		record, next, failure := readRecord(x, reservation[:2], id)
		if errors.Is(failure, codeReservationCancelled) { // by another program that reads the list
			reservation, err = x.ask(reserveRepository, 2)
			continue
		}
		for _, s := range sensorsOf(record) {
			if taken[s.Name] {
				s.Name = fmt.Sprintf("%s #%d", s.Name, int(s.LUN)<<8|int(s.Number))
			}
			sensors, taken[s.Name] = append(sensors, s), true
		}
		id, err = next, failure
	}
	return sensors, err
}

// readRecord returns only the start of a record that is of no use.
func readRecord(x exchange, reservation []byte, id uint16) (record []byte, next uint16, err error) {
	for length := headerBytes; len(record) < length; length = min(headerBytes+int(record[4]), 64) {
		if len(record) > headerBytes && sensorOf(record).Kind() == "" || len(record) == headerBytes && record[3] != fullRecord && record[3] != compactRecord {
			break
		}
		count := min(pieceBytes, length-len(record))
		piece, err := x.ask(getSensorRecord, 2+count, slices.Concat(reservation, bytesOf(id), []byte{byte(len(record)), byte(count)})...)
		if err != nil {
			return nil, 0, err
		}
		record, next = append(record, piece[2:2+count]...), binary.LittleEndian.Uint16(piece)
	}
	return record, next, nil
}

func sensorOf(record []byte) model.Sensor {
	if len(record) < 14 || record[5] != ownAddress {
		return model.Sensor{}
	}
	return model.Sensor{SensorID: model.SensorID{LUN: record[6] & 3, Number: record[7], Type: record[12], ReadingType: record[13]}, Entity: record[8]}
}

// sensorsOf knows that one compact record can stand for several sensors with consecutive numbers.
func sensorsOf(record []byte) (sensors []model.Sensor) {
	first := sensorOf(record)
	if first.Kind() == "" {
		return nil
	}
	nameAt, count := 47, 1
	if record[3] == compactRecord {
		nameAt = 31
	}
	if len(record) > nameAt {
		name, _, _ := strings.Cut(string(record[nameAt+1:min(len(record), nameAt+1+int(record[nameAt]&0x1f))]), "\x00")
		first.Name = text.Printable(strings.ReplaceAll(strings.TrimSpace(name), "/", "-"))
		if record[3] == compactRecord {
			count = max(1, int(record[23]&0x0f))
		}
	}
	for i := range count {
		s := first
		if s.Number += uint8(i); count > 1 {
			s.Name += fmt.Sprint(int(record[24]&0x7f) + i)
		}
		s.Name = cmp.Or(s.Name, fmt.Sprint("#", s.Number))
		sensors = append(sensors, s)
	}
	return sensors
}
