package machine

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gpu_node_exporter/internal/model"
)

// fakeBMC answers as the specification says, and refuses long reads as many real ones do.
type fakeBMC struct {
	records  [][]byte
	readings map[uint8][]byte
	events   int
	// cancels is how many reservations another program takes away.
	cancels int
	asked   map[command]int
}

func compact(number, kind, readingType, shared uint8, name string) []byte {
	record := make([]byte, 32)
	record[3], record[4], record[5], record[7], record[12], record[13] = compactRecord, byte(27+len(name)), ownAddress, number, kind, readingType
	record[23], record[24], record[31] = shared, 1, 0xc0|byte(len(name))
	return append(record, name...)
}

func (f *fakeBMC) exchange(c command, _ uint8, data ...byte) ([]byte, error) {
	f.asked[c]++
	next := func(id, count int) []byte {
		return bytesOf(map[bool]uint16{true: lastRecord, false: uint16(id + 1)}[id+1 >= count])
	}
	switch c {
	case getRepositoryInfo:
		return slices.Concat([]byte{0x51}, bytesOf(uint16(len(f.records))), make([]byte, 11)), nil
	case reserveRepository:
		return []byte{1, 0}, nil
	case getSensorRecord:
		id, offset, count := int(binary.LittleEndian.Uint16(data[2:])), int(data[4]), int(data[5])
		if offset > 0 && f.cancels > 0 {
			f.cancels--
			return nil, codeReservationCancelled
		} else if count > 16 || offset+count > len(f.records[id]) {
			return nil, completionCode(0xca)
		}
		return append(next(id, len(f.records)), f.records[id][offset:offset+count]...), nil
	case getSensorReading:
		if reading := f.readings[data[0]]; len(reading) != 1 {
			return reading, nil
		}
		return nil, completionCode(f.readings[data[0]][0])
	case getLogInfo:
		return slices.Concat([]byte{0x51}, bytesOf(uint16(f.events)), []byte{0xff, 0xff}, make([]byte, 9)), nil
	default:
		id := min(int(binary.LittleEndian.Uint16(data[2:])), f.events-1)
		return slices.Concat(next(id, f.events), bytesOf(uint16(id)), []byte{2, 0, 0, 0, 0, ownAddress, 0, 4, 8, 2, 0x6f, 3, 0, 0}), nil
	}
}

func newFakeBMC() *fakeBMC {
	return &fakeBMC{
		records: [][]byte{
			compact(1, 4, 1, 0, "FAN A/B"), compact(2, 8, 0x6f, 2, "PS"), compact(9, 2, 1, 0, "12V"), {0, 0, 0x51, 0x11, 3, 0, 0, 0},
			compact(4, 1, 1, 0, "Temp"), compact(5, 1, 1, 0, "Temp"), compact(6, 4, 1, 0, "\x1b[2J"),
		},
		readings: map[uint8][]byte{1: {9, 0xc0, 0xc3}, 2: {0, 0x40, 9, 0x80}, 3: {0xcb}, 4: {0, 0xe0, 0x3f}, 5: {0xcc}, 6: {0, 0x80, 0x3f}},
		events:   1206, cancels: 2, asked: map[command]int{},
	}
}

func TestTheSensorsAreListedOnceAndOneBadOneCostsNoOther(t *testing.T) {
	var b bmc
	f := newFakeBMC()
	var got []string
	reading := b.read(f.exchange)
	for _, s := range reading.Sensors {
		_, words := s.Fault()
		got = append(got, fmt.Sprintf("%s %t %t %s", s.Name, s.Present(), s.Unread, words))
	}
	want := []string{"FAN A-B true false critically slow", "PS1 true false input lost", "PS2 false false ", "Temp false false ", "Temp #5 false true ", `\x1b[2J false false `}
	if events := model.OrZero(reading.Log).Events; !slices.Equal(got, want) || len(events) != keptEvents || events[keptEvents-1].ID != 1205 || f.asked[getLogEntry] > 2*keptEvents {
		t.Errorf("got %q and %+v after %v", got, reading, f.asked)
	}
	clear(f.asked)
	if b.read(f.exchange); f.asked[getSensorRecord]+f.asked[getLogEntry] > 0 {
		t.Errorf("the second poll asked %v", f.asked)
	}
	f.records = f.records[:1]
	if got := b.read(f.exchange).Sensors; len(got) != 1 {
		t.Errorf("after the list has changed: %+v", got)
	}
}

func TestABMCThatFreezesOrRestartsIsUnknown(t *testing.T) {
	for code, want := range map[completionCode]model.Reason{codeTimeout: model.BMCSilent, codeNotPresent: model.Unreadable} {
		f := newFakeBMC()
		for number := range f.readings {
			f.readings[number] = []byte{byte(code)}
		}
		if got := new(bmc).read(f.exchange); model.OrZero(got.Failure).Reason != want || code == codeTimeout && f.asked[getSensorReading] != 2 {
			t.Errorf("%v: got %+v after %v", code, got, f.asked)
		}
	}
}

func TestDamagedAnswersGiveValidNamesOrAFailure(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		f := newFakeBMC()
		f.events = 3
		reading := new(bmc).read(func(c command, lun uint8, data ...byte) ([]byte, error) {
			if c == getSensorRecord && int(binary.LittleEndian.Uint16(data[2:])) >= len(f.records) {
				return nil, codeNotPresent
			}
			answer, err := f.exchange(c, lun, data...)
			if answer = slices.Clone(answer); len(answer) > 0 && random.IntN(10) == 0 {
				answer[random.IntN(len(answer))] = byte(random.Uint32())
				answer = answer[:len(answer)-random.IntN(10)/9]
			}
			return answer, err
		})
		for _, s := range reading.Sensors {
			if device := s.Part().Device(); device.IsNode() || model.ParseDevice(device.String()) != device {
				t.Fatalf("%+v has no name that a state file keeps", s)
			}
		}
	}
}
