package machine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/sysfs"
)

// firstAnswerTimeout is how long a command that is waiting for the first poll waits for a BMC that says nothing.
const firstAnswerTimeout = time.Second

var silentBMC = &model.BMCReading{Failure: model.NewProblem(model.BMCSilent, errSilent.Error())}

func (s *Source) pollBMC(ctx context.Context) *inflight.Poll[*model.BMCReading] {
	var b bmc
	path, polled := filepath.Join(s.Devfs, "ipmi0"), false
	return inflight.Every(ctx, pollInterval, &model.BMCReading{Failure: notYetRun}, func(publish func(*model.BMCReading)) {
		defer func() { polled = true }()
		file, err := os.Open(path)
		switch {
		case errors.Is(err, fs.ErrNotExist) && sysfs.Exists(filepath.Join(s.Sysfs, "class/ipmi/ipmi0")) && sysfs.IsPrivateDev(s.Devfs):
			publish(&model.BMCReading{Failure: model.NewProblem(model.NoDeviceNodes, err.Error())})
			return
		case errors.Is(err, fs.ErrNotExist):
			publish(nil)
			return
		case err != nil:
			publish(&model.BMCReading{Failure: model.ProblemOf(err)})
			return
		}
		defer func() { _ = file.Close() }()
		device, limit := &ipmiDevice{File: file}, firstAnswerTimeout
		if polled {
			limit = answerTimeout
		}
		type result struct {
			answer []byte
			err    error
		}
		publish(b.read(func(c command, lun uint8, data ...byte) ([]byte, error) {
			r := inflight.Patiently(limit, func() (r result) {
				r.answer, r.err = device.exchange(c, lun, data...)
				return r
			}, func() { publish(silentBMC) })
			return r.answer, cmp.Or(r.err, ctx.Err())
		}))
	})
}

// bmc keeps the list of sensors and the event log until their stamps change, since a real one takes many seconds for each.
type bmc struct {
	sensors               []model.Sensor
	log                   *model.BMCLog
	sensorStamp, logStamp []byte
}

func (b *bmc) read(x exchange) *model.BMCReading {
	sensors, err := b.readSensors(x)
	if errors.Is(err, errSilent) || errors.Is(err, codeTimeout) {
		return silentBMC
	} else if err != nil {
		return &model.BMCReading{Failure: model.ProblemOf(err)}
	}
	return &model.BMCReading{At: time.Now(), Sensors: sensors, Log: b.readLog(x)}
}

func (b *bmc) readSensors(x exchange) ([]model.Sensor, error) {
	info, err := x.ask(getRepositoryInfo, 13)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(info, b.sensorStamp) {
		if b.sensors, b.sensorStamp = nil, nil; binary.LittleEndian.Uint16(info[1:]) > 0 {
			if b.sensors, err = listSensors(x); err != nil {
				return nil, err
			}
		}
		b.sensorStamp = info
	}
	const scanning, unavailable, maxTimeouts = 1 << 6, 1 << 5, 2
	sensors, timeouts, readings := slices.Clone(b.sensors), 0, 0
	for i, s := range sensors {
		answer, err := x(getSensorReading, s.LUN, s.Number)
		if timeouts++; !errors.Is(err, codeTimeout) {
			timeouts = 0
		}
		switch {
		case timeouts == maxTimeouts, err != nil && !errors.As(err, new(completionCode)):
			return nil, err
		case errors.Is(err, codeNotPresent), len(answer) >= 2 && answer[1]&(scanning|unavailable) != scanning:
		case err != nil || len(answer) < 3:
			sensors[i].Unread = true
		default:
			sensors[i].States, readings = new(binary.LittleEndian.Uint16(append(answer[2:], 0))&0x7fff), readings+1
		}
	}
	// That would otherwise look as if every fan and supply had been pulled.
	if readings == 0 && slices.ContainsFunc(sensors, func(s model.Sensor) bool { return s.Kind() == model.KindTemperature }) {
		return nil, errors.New("the BMC has no reading of any sensor, as while it restarts")
	}
	return sensors, nil
}

const (
	// keptEvents is how far back the event log is read.
	keptEvents = 64
	entryBytes = 16
)

// readLog returns nil after an error.
func (b *bmc) readLog(x exchange) *model.BMCLog {
	info, err := x.ask(getLogInfo, 14)
	if err != nil {
		return nil
	} else if bytes.Equal(info, b.logStamp) {
		return b.log
	}
	const overflowed = 1 << 7
	count := binary.LittleEndian.Uint16(info[1:])
	log := &model.BMCLog{Full: info[13]&overflowed != 0 || count > 0 && binary.LittleEndian.Uint16(info[3:]) < entryBytes}
	for id, read := firstToRead(x, count), 0; count > 0 && id != lastRecord && read < maxRecords; read++ {
		entry, err := logEntry(x, id)
		if err != nil {
			return nil
		}
		const systemEvent, deasserted = 0x02, 1 << 7
		if id, entry = binary.LittleEndian.Uint16(entry), entry[2:]; entry[2] == systemEvent && entry[12]&deasserted == 0 {
			log.Events = append(log.Events, model.BMCEvent{
				SensorID: model.SensorID{LUN: entry[8] & 3, Type: entry[10], Number: entry[11], ReadingType: entry[12]},
				ID:       binary.LittleEndian.Uint16(entry), Time: time.Unix(int64(binary.LittleEndian.Uint32(entry[3:])), 0).UTC(), State: entry[13] & 0x0f,
			})
		}
	}
	log.Events = log.Events[max(0, len(log.Events)-keptEvents):]
	b.log, b.logStamp = log, info
	return log
}

// logEntry returns the next one's id, and then the entry.
func logEntry(x exchange, id uint16) ([]byte, error) {
	const wholeEntry = 0xff
	return x.ask(getLogEntry, 2+entryBytes, slices.Concat([]byte{0, 0}, bytesOf(id), []byte{0, wholeEntry})...)
}

// firstToRead skips most of a long log, where its ids are consecutive. The log can only be walked forwards, and 0 is its start.
func firstToRead(x exchange, count uint16) uint16 {
	if count <= keptEvents {
		return 0
	}
	last, err := logEntry(x, lastRecord)
	if err != nil || binary.LittleEndian.Uint16(last[2:]) <= keptEvents {
		return 0
	}
	id := binary.LittleEndian.Uint16(last[2:]) - keptEvents
	if _, err := logEntry(x, id); err != nil {
		return 0
	}
	return id
}
